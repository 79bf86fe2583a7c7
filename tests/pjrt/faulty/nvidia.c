// Stands in for one of NVIDIA's libraries, at the version that a variable gives as that library counts it.

#include <stddef.h>
#include <stdlib.h>

static int version(const char* variable, int usual) {
  const char* text = getenv(variable);
  return text == NULL ? usual : atoi(text);
}

int cudaRuntimeGetVersion(int* number) {
  *number = version("STAGED_CUDA", 12090);
  return 0;
}

int cublasGetProperty(int property, int* part) {
  const int number = version("STAGED_CUBLAS", 120901);
  *part = property == 0 ? number / 10000 : property == 1 ? number / 100 % 100 : number % 100;
  return 0;
}

size_t cudnnGetVersion(void) { return (size_t)version("STAGED_CUDNN", 91900); }
