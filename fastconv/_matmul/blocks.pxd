from .product cimport Product
from .route cimport Route

cdef int run_blocks(Route route, Product* product, double nanoseconds, dict kept) except -1
