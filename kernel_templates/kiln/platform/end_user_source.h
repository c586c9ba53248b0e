// Comes after each user's source in a kernel, and ends the effect of its pragmas.

#include <kiln/platform/macros.h>

#pragma pack()

#if defined(__HIPCC_RTC__)
#pragma clang diagnostic pop
#pragma clang force_cuda_host_device end
// AMD's targets have no float_control to save these with.
#pragma clang fp contract(off) reassociate(off)
#if __clang_major__ >= 18
#pragma clang fp reciprocal(off)
#endif
#elif !defined(KILN_HOST_WAVE_SIZE)
#pragma nv_diagnostic pop
#elif defined(__clang__)
#pragma clang diagnostic pop
#pragma float_control(pop)
#else
#pragma GCC diagnostic pop
#pragma GCC pop_options
#endif
