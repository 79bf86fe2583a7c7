// Stands in for NVIDIA's driver in xla_counts.py. cuDNN compiles a kernel and then loads it, even where it is
// told that there is no device. This takes the load, and leaves every other call to the toolkit's stub.

enum { kSuccess };

static int handle;

int cuLibraryLoadData(void** library) {
  *library = &handle;
  return kSuccess;
}

int cuLibraryGetKernel(void** kernel) {
  *kernel = &handle;
  return kSuccess;
}

int cuLibraryUnload(void) { return kSuccess; }
