// hipRTC has a __half built in, which lacks some of CUDA's functions and rounds otherwise in
// others. These macros give its names to Kiln's. A function that takes a half needs none: it is an
// overload.
#pragma once

#define __half kiln_half
#define __half2 kiln_half2
#define __half_raw kiln_half_raw
#define __half2_raw kiln_half2_raw

#define __float2half kiln_float2half
#define __float2half2_rn kiln_float2half2_rn
#define __float22half2_rn kiln_float22half2_rn
#define __floats2half2_rn kiln_floats2half2_rn
#define __short_as_half kiln_short_as_half
#define __ushort_as_half kiln_ushort_as_half
#define __float2half_rn kiln_float2half_rn
#define __float2half_rz kiln_float2half_rz
#define __float2half_rd kiln_float2half_rd
#define __float2half_ru kiln_float2half_ru
#define __short2half_rn kiln_short2half_rn
#define __short2half_rz kiln_short2half_rz
#define __short2half_rd kiln_short2half_rd
#define __short2half_ru kiln_short2half_ru
#define __ushort2half_rn kiln_ushort2half_rn
#define __ushort2half_rz kiln_ushort2half_rz
#define __ushort2half_rd kiln_ushort2half_rd
#define __ushort2half_ru kiln_ushort2half_ru
#define __int2half_rn kiln_int2half_rn
#define __int2half_rz kiln_int2half_rz
#define __int2half_rd kiln_int2half_rd
#define __int2half_ru kiln_int2half_ru
#define __uint2half_rn kiln_uint2half_rn
#define __uint2half_rz kiln_uint2half_rz
#define __uint2half_rd kiln_uint2half_rd
#define __uint2half_ru kiln_uint2half_ru
#define __ll2half_rn kiln_ll2half_rn
#define __ll2half_rz kiln_ll2half_rz
#define __ll2half_rd kiln_ll2half_rd
#define __ll2half_ru kiln_ll2half_ru
#define __ull2half_rn kiln_ull2half_rn
#define __ull2half_rz kiln_ull2half_rz
#define __ull2half_rd kiln_ull2half_rd
#define __ull2half_ru kiln_ull2half_ru
