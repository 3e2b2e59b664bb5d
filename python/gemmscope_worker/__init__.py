"""Makes a Python interpreter one of gemmscope's workers. src/backend/python is the other half."""
