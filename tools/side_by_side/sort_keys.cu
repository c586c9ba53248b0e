// CUB's radix sorts of keys alone, for recipes.py. With no workspace, they only set `room`.

#include <cuda_bf16.h>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>

template <class Key>
int sort(size_t* room, void* workspace, const Key* keys, Key* result, const int* starts, int count,
         int rows) {
  if (rows == 1) return cub::DeviceRadixSort::SortKeys(workspace, *room, keys, result, count);
  return cub::DeviceSegmentedRadixSort::SortKeys(workspace, *room, keys, result, count, rows,
                                                 starts, starts + 1);
}

extern "C" int sort_float32(size_t* room, void* workspace, const float* keys, float* result,
                            const int* starts, int count, int rows) {
  return sort(room, workspace, keys, result, starts, count, rows);
}

extern "C" int sort_bfloat16(size_t* room, void* workspace, const __nv_bfloat16* keys,
                             __nv_bfloat16* result, const int* starts, int count, int rows) {
  return sort(room, workspace, keys, result, starts, count, rows);
}
