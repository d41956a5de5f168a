# NVRTC is found at run time, so the build needs nothing of CUDA.
sfumato_add_part()
