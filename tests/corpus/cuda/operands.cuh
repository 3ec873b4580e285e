// Operands that the compiler cannot fold, and kernels whose results it cannot drop.
#pragma once

using ull = unsigned long long;

__device__ float xf, yf, zf;
__device__ double xd, yd, zd;
__device__ short xs, ys;
__device__ int xi, yi, zi;
__device__ unsigned xu, yu, zu;
__device__ long long xl, yl;
__device__ ull xq, yq;
__device__ char *anywhere;
__device__ __align__(32) char in_global[4096];
__shared__ __align__(32) char in_shared[4096];

template <class T> __device__ T *at(char *where = anywhere) { return (T *)where; }
template <class T> __device__ T any(int index = 0) { return at<T>(in_global)[index]; }

template <class... T> __device__ void keep(T... values) {
  char *next = anywhere;
  ((*at<T>(next += 32) = values), ...);
}

#define JOIN(a, b) a##b
#define NAMED(number) JOIN(kernel, number)
#define KERNEL extern "C" __global__ void NAMED(__COUNTER__)()
#define KEEP(...) KERNEL { keep(__VA_ARGS__); }
#define ROUNDED(name, ...) \
  name##_rn(__VA_ARGS__), name##_rz(__VA_ARGS__), name##_ru(__VA_ARGS__), name##_rd(__VA_ARGS__)
