// Enough of libcuda for a worker to find two GPUs and try one. It fails while the file BROKEN exists.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int gpu(void) {
    const char* visible = getenv("CUDA_VISIBLE_DEVICES");
    if (!visible || !*visible || *visible == '-') return -1;
    return strncmp(visible, "GPU-", 4) ? atoi(visible) : (int)strtol(visible + 4, NULL, 16) >> 24;
}

int cuInit(unsigned flags) { return gpu() == 0 || gpu() == 1 ? 0 : 100; }
int cuDeviceGetName(char* name, int size, int device) { return snprintf(name, size, "Stand-in %d", gpu()) < 0; }
int cuDeviceTotalMem_v2(size_t* bytes, int device) { return *bytes = 1 << 30, 0; }
int cuDeviceGetAttribute(int* value, int which, int device) { return *value = which == 76 ? 0 : 9, 0; }
int cuDriverGetVersion(int* version) { return *version = 13000, 0; }
int cuDeviceGetUuid(char* uuid, int device) { return uuid[0] = gpu(), memcpy(uuid + 1, SERIAL, 15), 0; }
int cuDevicePrimaryCtxRetain() { return 0; }
int cuCtxSetCurrent() { return 0; }
int cuMemAlloc_v2() { return 0; }
int cuMemsetD8_v2() { return 0; }
int cuCtxSynchronize() { return access(BROKEN, F_OK) ? 0 : 999; }
