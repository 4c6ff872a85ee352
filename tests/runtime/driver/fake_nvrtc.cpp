// A stand-in for an NVRTC that is too old, or that knows too few GPUs. It compiles nothing.
#include <cstdlib>

extern "C" {

int nvrtcVersion(int* major, int* minor) { return *major = 12, *minor = MINOR_VERSION, 0; }
int nvrtcGetNumSupportedArchs(int* count) { return *count = 1, 0; }
int nvrtcGetSupportedArchs(int* capabilities) { return *capabilities = 80, 0; }

#define UNUSED(name) \
  void nvrtc##name() { std::abort(); }
UNUSED(GetErrorString)
UNUSED(CreateProgram)
UNUSED(DestroyProgram)
UNUSED(CompileProgram)
UNUSED(GetProgramLogSize)
UNUSED(GetProgramLog)
UNUSED(GetPTXSize)
UNUSED(GetPTX)
UNUSED(GetCUBINSize)
UNUSED(GetCUBIN)
}
