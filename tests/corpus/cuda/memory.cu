// Loads, stores, atomics, warps, textures, surfaces and calls: what needs no header.
#include <cassert>
#include <cstdio>

#include "operands.cuh"

template <class T> __device__ void hinted(T *p) {
  keep(__ldg(p), __ldca(p), __ldcg(p), __ldcs(p), __ldlu(p), __ldcv(p));
  __stwb(p, p[1]), __stcg(p, p[2]), __stcs(p, p[3]), __stwt(p, p[4]);
}
template <class... T> __global__ void all_hinted() { (hinted(at<T>()), ...); }
template __global__ void all_hinted<char, unsigned short, int, ull, float, double, char2, uchar4,
                                    short4, int2, uint4, longlong2, float4, double2>();

__constant__ __align__(32) char in_constant[256];
__managed__ int managed;

template <class T> __device__ void copied(const char *__restrict__ from, char *__restrict__ to) {
  T local[8];
  for (int i = 0; i < 8; i++) local[i] = ((const T *)from)[i * xi];
  at<T>(in_shared)[xi] = local[yi];
  __syncthreads();
  *at<T>(to) = at<T>(in_shared)[yi];
  keep(at<T>(in_constant)[xi], at<T>()[-1]);
}
template <class... T> __global__ void all_copied(const char *__restrict__ a, char *__restrict__ b) {
  (copied<T>(a, b), ...);
}
template __global__ void all_copied<signed char, short, float, double, uchar2, ushort4, float4,
                                    ulonglong2, double4_32a>(const char *, char *);
KEEP(+*at<volatile char>(), +*at<volatile int>(in_shared), ++*at<volatile double>(in_global), managed)

#define SCOPES(name, ...) name(__VA_ARGS__), name##_block(__VA_ARGS__), name##_system(__VA_ARGS__)
template <class T> __device__ void atomics(T *p, T v) {
  keep(SCOPES(atomicAdd, p, v), SCOPES(atomicExch, p, v), SCOPES(atomicMin, p, v),
       SCOPES(atomicMax, p, v), SCOPES(atomicAnd, p, v), SCOPES(atomicOr, p, v),
       SCOPES(atomicXor, p, v), SCOPES(atomicCAS, p, v, 1));
}
struct __align__(16) Wide { ull low, high; };
__device__ __forceinline__ void all_atomics(char *p) {
  atomics(at<int>(p), xi), atomics(at<unsigned>(p), xu), atomics(at<ull>(p), xq);
  keep(SCOPES(atomicInc, at<unsigned>(p), xu), SCOPES(atomicDec, at<unsigned>(p), xu),
       SCOPES(atomicAdd, at<float>(p), xf), SCOPES(atomicAdd, at<double>(p), xd),
       atomicMin(at<long long>(p), xl), atomicCAS(at<unsigned short>(p), xs, ys));
  atomicAdd(at<float>(p), 1.0f);
}
KERNEL { all_atomics(anywhere), all_atomics(in_global), all_atomics(in_shared); }
#if __CUDA_ARCH__ >= 900
KEEP(SCOPES(atomicAdd, at<float2>(), any<float2>()), SCOPES(atomicAdd, at<float4>(), any<float4>()),
     SCOPES(atomicExch, at<Wide>(), any<Wide>()), SCOPES(atomicCAS, at<Wide>(), any<Wide>(), Wide{}))
#endif
KERNEL {
  keep(__nv_atomic_fetch_add(at<int>(), 1, __NV_ATOMIC_ACQ_REL, __NV_THREAD_SCOPE_DEVICE),
       __nv_atomic_load_n(at<ull>(), __NV_ATOMIC_SEQ_CST, __NV_THREAD_SCOPE_SYSTEM));
  __nv_atomic_store_n(at<short>(), xs, __NV_ATOMIC_RELEASE, __NV_THREAD_SCOPE_BLOCK);
  __nv_atomic_or(at<unsigned>(), xu, __NV_ATOMIC_RELAXED, __NV_THREAD_SCOPE_DEVICE);
  __nv_atomic_thread_fence(__NV_ATOMIC_ACQUIRE, __NV_THREAD_SCOPE_DEVICE);
}

KEEP(__shfl_sync(xu, xi, yi), __shfl_up_sync(~0u, xf, 1), __shfl_down_sync(~0u, xd, 2, 16),
     __shfl_xor_sync(xu, xl, 4), __ballot_sync(xu, xi), __all_sync(~0u, xi), __any_sync(xu, xi),
     __uni_sync(xu, xi), __activemask(), __match_any_sync(xu, xi), __match_any_sync(xu, xl),
     __match_all_sync(~0u, xi, at<int>()), __match_all_sync(xu, xl, at<int>()))
#if __CUDA_ARCH__ >= 800
KEEP(__reduce_add_sync(xu, xi), __reduce_min_sync(~0u, yu), __reduce_max_sync(xu, xi),
     __reduce_and_sync(xu, yu), __reduce_or_sync(xu, yu), __reduce_xor_sync(xu, yu))
#endif
KEEP(__syncthreads_count(xi), __syncthreads_and(xi), __syncthreads_or(xi), clock(), clock64(),
     threadIdx.x, blockIdx.y, blockDim.z, gridDim.x, warpSize)
KEEP(__isGlobal(anywhere), __isShared(anywhere), __isConstant(anywhere), __isLocal(anywhere),
     __isGridConstant(anywhere), __cvta_generic_to_shared(anywhere),
     __cvta_generic_to_constant(anywhere), __cvta_local_to_generic(xq))
KERNEL {
  __syncwarp(), __syncwarp(xu), __barrier_sync(1), __barrier_sync_count(xu, 64);
  __threadfence(), __threadfence_block(), __threadfence_system();
  __nanosleep(xu), __nanosleep(100), __prof_trigger(3);
  if (xi) __brkpt();
  if (yi) __trap();
}

template <class T> __global__ void textures(cudaTextureObject_t t) {
  float2 flat = any<float2>();
  float4 deep = any<float4>();
  bool *resident = at<bool>();
  keep(tex1Dfetch<T>(t, xi), tex1D<T>(t, xf), tex2D<T>(t, xf, yf), tex3D<T>(t, xf, yf, zf),
       tex1DLayered<T>(t, xf, xi), tex2DLayered<T>(t, xf, yf, xi), texCubemap<T>(t, xf, yf, zf),
       texCubemapLayered<T>(t, xf, yf, zf, xi), tex1DLod<T>(t, xf, yf), tex2DLod<T>(t, xf, yf, zf),
       tex3DLod<T>(t, xf, yf, zf, 1), tex2DLayeredLod<T>(t, xf, yf, xi, zf),
       texCubemapLod<T>(t, xf, yf, zf, xf), tex1DGrad<T>(t, xf, yf, zf),
       tex2DGrad<T>(t, xf, yf, flat, flat), tex3DGrad<T>(t, xf, yf, zf, deep, deep),
       tex2DLayeredGrad<T>(t, xf, yf, xi, flat, flat), texCubemapGrad<T>(t, xf, yf, zf, deep, deep),
       texCubemapLayeredGrad<T>(t, xf, yf, zf, xi, deep, deep), tex2Dgather<T>(t, xf, yf, xi),
       tex2D<T>(t, xf, yf, resident), tex3DLod<T>(t, xf, yf, zf, xf, resident),
       tex2DGrad<T>(t, xf, yf, flat, flat, resident), tex2Dgather<T>(t, xf, yf, resident, 1));
}
template __global__ void textures<float4>(cudaTextureObject_t);
template __global__ void textures<int4>(cudaTextureObject_t);
template __global__ void textures<uchar4>(cudaTextureObject_t);

template <class T, cudaSurfaceBoundaryMode mode> __global__ void surfaces(cudaSurfaceObject_t s) {
  surf1Dwrite(surf1Dread<T>(s, xi, mode), s, yi, mode);
  surf2Dwrite(surf2Dread<T>(s, xi, yi, mode), s, yi, xi, mode);
  surf3Dwrite(surf3Dread<T>(s, xi, yi, zi, mode), s, yi, xi, zi, mode);
  surf1DLayeredwrite(surf1DLayeredread<T>(s, xi, yi, mode), s, yi, xi, mode);
  surf2DLayeredwrite(surf2DLayeredread<T>(s, xi, yi, zi, mode), s, yi, xi, zi, mode);
  surfCubemapwrite(surfCubemapread<T>(s, xi, yi, zi, mode), s, yi, xi, zi, mode);
}
template __global__ void surfaces<char, cudaBoundaryModeTrap>(cudaSurfaceObject_t);
template __global__ void surfaces<short2, cudaBoundaryModeClamp>(cudaSurfaceObject_t);
template __global__ void surfaces<float4, cudaBoundaryModeZero>(cudaSurfaceObject_t);
template __global__ void surfaces<long long, cudaBoundaryModeTrap>(cudaSurfaceObject_t);

struct Shape {
  __device__ virtual float4 scaled(float by, char tag) const { return {by, by, by, (float)tag}; }
};
struct Square : Shape {
  __device__ float4 scaled(float by, char) const override { return {by * by}; }
};
struct Block { int words[20]; };
__device__ __noinline__ Block recursive(Block b, int n) { return n ? recursive(b, b.words[n]) : b; }
[[noreturn]] __device__ __noinline__ void stop() { for (;;) __trap(); }

__global__ void calls(const __grid_constant__ Block block) {
  Shape *shape = xi ? new Square : yi ? new Shape : at<Shape>();
  keep(shape->scaled(xf, xi), recursive(block, xi), any<double (*)(int)>()(xi), &block);
  printf("%d %f %s\n", xi, xd, anywhere);
  assert(xi > 0);
  free(malloc(xu));
  keep(memcpy(alloca(xu), anywhere, yu));
#pragma unroll 1
  for (int i = 0; i < xi; i++) switch (at<int>()[i]) {
    case 0: xf += 1; break;
    case 1: yd *= 2; break;
    case 2: zu ^= 5; break;
    case 3: xq--; break;
    case 4: ys = 3; break;
    case 5: stop();
  }
}

__global__ void __launch_bounds__(256, 2) bounded() {}
__global__ void __maxnreg__(64) frugal() {}
#if __CUDA_ARCH__ >= 900
__global__ void __launch_bounds__(128, 1, 4) bounded_cluster() {}
__global__ void __cluster_dims__(2, 1, 1) fixed_cluster() {}
__global__ void __block_size__((64, 1, 1), (2, 1, 1)) blocks_as_clusters() {}
KERNEL { cudaGridDependencySynchronize(), cudaTriggerProgrammaticLaunchCompletion(); }
#endif
