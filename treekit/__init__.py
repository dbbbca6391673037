"""Decision trees assembled from plugins.

The public names are listed in __init__.pyi. Each loads on first use, as scikit-learn and numba are slow to import.
"""

import lazy_loader

__version__ = "0.2.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
