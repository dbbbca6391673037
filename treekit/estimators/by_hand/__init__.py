"""Trees written from known rules, and manual edits of any tree."""
