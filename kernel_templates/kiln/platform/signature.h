// Records the types of a kernel's parameters as data in its binary, one letter for each, which
// runtime/backends/signature.cpp reads. This text follows a user's source, in any C++ from C++11
// on and among the user's macros, so it includes nothing and all of its names are reserved.

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)

// Each stands for a type that the source may not have.
#if !defined(KILN_HAS_HALVES)
struct __kiln_f16;
struct __kiln_bf16;
struct __kiln_e4m3;
struct __kiln_e5m2;
#endif
#if defined(__CUDA_FP16_TYPES_EXIST__)
using __kiln_cudas_f16 = __half;
#elif defined(__HIPCC_RTC__)
using __kiln_cudas_f16 = struct __half;
#else
struct __kiln_cudas_f16;
#endif
#if defined(__CUDA_BF16_TYPES_EXIST__)
using __kiln_cudas_bf16 = __nv_bfloat16;
#else
struct __kiln_cudas_bf16;
#endif

// These use enums, since NVRTC would give each static member a place in the binary.
template <class _Type, class... _Choices>
struct __kiln_is {
  enum : bool { __yes = false };
};
template <class _Type, class _First, class... _Rest>
struct __kiln_is<_Type, _First, _Rest...> : __kiln_is<_Type, _Rest...> {};
template <class _Type, class... _Rest>
struct __kiln_is<_Type, _Type, _Rest...> {
  enum : bool { __yes = true };
};

// clang-format off
template <class _Type, bool = __is_enum(_Type)>
struct __kiln_kind {
  enum : char { __letter =
      __kiln_is<_Type, bool>::__yes ? 'b'
      : __kiln_is<_Type, char>::__yes ? ('\xff' < 0 ? 'i' : 'u')
      : __kiln_is<_Type, signed char, short, int, long, long long, wchar_t>::__yes ? 'i'
      : __kiln_is<_Type, unsigned char, unsigned short, unsigned, unsigned long, unsigned long long,
                  char16_t, char32_t>::__yes ? 'u'
      : __kiln_is<_Type, decltype(0.0F), decltype(0.0), __kiln_f16, __kiln_cudas_f16>::__yes ? 'f'
      : __kiln_is<_Type, __kiln_bf16, __kiln_cudas_bf16>::__yes ? 'g'
      : __kiln_is<_Type, __kiln_e4m3>::__yes ? '4'
      : __kiln_is<_Type, __kiln_e5m2>::__yes ? '5'
      : 's' };
};
// clang-format on
template <class _Type>
struct __kiln_kind<_Type, true> : __kiln_kind<__underlying_type(_Type)> {};
template <class _Type>
struct __kiln_kind<_Type*, false> {
  enum : char { __letter = 'p' };
};

/// For what is no kernel, which the back end reports.
template <class _Pointer>
struct __kiln_signature {
  char __letters[1] = {};
};
template <class... _Types>
struct __kiln_signature<void (*)(_Types...)> {
  char __letters[sizeof...(_Types) + 1] = {__kiln_kind<_Types>::__letter...};
};
#ifdef __cpp_noexcept_function_type
template <class... _Types>
struct __kiln_signature<void (*)(_Types...) noexcept> : __kiln_signature<void (*)(_Types...)> {};
#endif

// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
