# The vector vocabulary: each header here has a .pxd of the same name that declares it.
