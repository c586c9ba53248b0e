// Comes before each user's source in a kernel, and saves what end_user_source.h puts back.

#if defined(__HIPCC_RTC__)
// From here on, a plain function is a device function. NVRTC has an option for that.
#pragma clang force_cuda_host_device begin
#pragma clang diagnostic push
#elif !defined(KILN_HOST_WAVE_SIZE)
#pragma nv_diagnostic push
#elif defined(__clang__)
#pragma float_control(push)
#pragma clang diagnostic push
#else
#pragma GCC push_options
#pragma GCC diagnostic push
#endif
