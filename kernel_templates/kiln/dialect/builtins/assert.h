// <assert.h>. Like C's, it has no guard, and follows NDEBUG each time that it is read.

#undef assert

#if defined(NDEBUG)
#define assert(...) void()
#elif defined(KILN_HOST_WAVE_SIZE)
#define KILN_QUOTE(text_) #text_
#define KILN_PLACE(line_) __FILE__ ":" KILN_QUOTE(line_)
#define assert(...) \
  ((__VA_ARGS__) ? void() : ::kiln_trap(KILN_PLACE(__LINE__) ": assertion failed: " #__VA_ARGS__))
#elif defined(__HIPCC_RTC__)
#define assert(...) \
  ((__VA_ARGS__) ? void() : __assert_fail(#__VA_ARGS__, __FILE__, __LINE__, __func__))
#else
#define assert(...) \
  ((__VA_ARGS__) ? void() : __assertfail(#__VA_ARGS__, __FILE__, __LINE__, __PRETTY_FUNCTION__, 1))
#endif
