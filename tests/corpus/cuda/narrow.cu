// Floating point of 16 bits and fewer, and wmma.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp4.h>
#include <cuda_fp6.h>
#include <cuda_fp8.h>
#include <mma.h>

#include "operands.cuh"

using bf16 = __nv_bfloat16;
using bf162 = __nv_bfloat162;

template <class T> __global__ void scalar(T a, T b, T c) {
  keep(__hadd(a, b), __hadd_rn(a, b), __hadd_sat(a, b), __hsub(a, b), __hsub_rn(a, b),
       __hsub_sat(a, b), __hmul(a, b), __hmul_rn(a, b), __hmul_sat(a, b), __hdiv(a, b),
       __hfma(a, b, c), __hfma_sat(a, b, c), __hfma_relu(a, b, c), __hneg(a), __habs(a),
       __hmin(a, b), __hmax(a, b), __hmin_nan(a, b), __hmax_nan(a, b), __heq(a, b), __hne(a, b),
       __hlt(a, b), __hge(a, b), __hequ(a, b), __hneu(a, b), __hleu(a, b), __hgtu(a, b),
       __hisnan(a), __hisinf(a), hsin(a), hexp(a), hexp2(a), hlog(a), hlog2(a), hrcp(a), hsqrt(a),
       hrsqrt(a), htanh(a), htanh_approx(a), hceil(a), hfloor(a), htrunc(a), hrint(a));
}
template __global__ void scalar(half, half, half);
template __global__ void scalar(bf16, bf16, bf16);

template <class T> __global__ void packed(T a, T b, T c) {
  keep(__hadd2(a, b), __hadd2_rn(a, b), __hadd2_sat(a, b), __hsub2(a, b), __hsub2_sat(a, b),
       __hmul2(a, b), __hmul2_rn(a, b), __hmul2_sat(a, b), __hfma2(a, b, c), __hfma2_sat(a, b, c),
       __hfma2_relu(a, b, c), __hcmadd(a, b, c), __hneg2(a), __habs2(a), __hmin2(a, b),
       __hmax2_nan(a, b), __heq2(a, b), __hltu2(a, b), __hne2_mask(a, b), __hgeu2_mask(a, b),
       __hble2(a, b), __hbgtu2(a, b), __hisnan2(a), h2cos(a), h2exp(a), h2exp2(a), h2log10(a),
       h2rcp(a), h2tanh_approx(a), h2rint(a), __lowhigh2highlow(a), __low2float(a),
       __high2float(a));
}
template __global__ void packed(half2, half2, half2);
template __global__ void packed(bf162, bf162, bf162);

template <class T> __global__ void moved(T a, T *p) {
  keep(__ldg(p), __ldca(p), __ldcg(p), __ldcs(p), __ldlu(p), __ldcv(p), atomicAdd(p, a),
       __shfl_sync(~0u, a, xi), __shfl_xor_sync(xu, a, 1));
  __stwb(p, a), __stcg(p, a), __stcs(p, a), __stwt(p, a);
}
template __global__ void moved(half, half *);
template __global__ void moved(half2, half2 *);
template __global__ void moved(bf16, bf16 *);
template __global__ void moved(bf162, bf162 *);

#define BOTH_WAYS(T, name, other, value) \
  ROUNDED(__##name##2##other, any<T>()), ROUNDED(__##other##2##name, value)
#define CONVERSIONS(T, name) \
  KEEP(BOTH_WAYS(T, name, short, xs), BOTH_WAYS(T, name, ushort, xs), BOTH_WAYS(T, name, int, xi), \
       BOTH_WAYS(T, name, uint, xu), BOTH_WAYS(T, name, ll, xl), BOTH_WAYS(T, name, ull, xq), \
       ROUNDED(__float2##name, xf), __double2##name(xd), __##name##2float(any<T>()), \
       __##name##2char_rz(any<T>()), __##name##2uchar_rz(any<T>()), __floats2##name##2_rn(xf, yf))
CONVERSIONS(half, half)
CONVERSIONS(bf16, bfloat16)

template <class One, class Two> __global__ void tiny(One one, Two two) {
  keep(One(xf), One(any<half>()), One(any<bf16>()), Two(any<float2>()), Two(any<half2>()),
       Two(any<bf162>()), float(one), half(one), float2(two), half2(two));
}
#define TINY(bits, format) \
  template __global__ void tiny(__nv_fp##bits##_##format, __nv_fp##bits##x2_##format);
TINY(8, e4m3) TINY(8, e5m2) TINY(8, e8m0) TINY(6, e2m3) TINY(6, e3m2) TINY(4, e2m1)

using namespace nvcuda::wmma;
namespace small = experimental::precision;

template <int M, int N, int K, class In, class Sum, class A = row_major, class B = col_major>
__device__ void product(char *where) {
  using Stored = typename fragment<matrix_a, M, N, K, In, A>::storage_element_type;
  fragment<matrix_a, M, N, K, In, A> a;
  fragment<matrix_b, M, N, K, In, B> b;
  fragment<accumulator, M, N, K, Sum> c;
  load_matrix_sync(a, at<Stored>(where), xu);
  load_matrix_sync(b, at<Stored>(where), 128);
  load_matrix_sync(c, at<Sum>(where), xu, mem_row_major);
  if constexpr (K == 128)
    bmma_sync(c, a, b, c);
  else
    mma_sync(c, a, b, c);
  store_matrix_sync(at<Sum>(where), c, xu, mem_col_major);
}

KERNEL {
  product<16, 16, 16, half, float>(anywhere);
  product<32, 8, 16, half, half, col_major, row_major>(in_shared);
  product<8, 32, 16, signed char, int>(in_global);
  product<16, 16, 16, unsigned char, int, col_major>(in_shared);
  product<8, 8, 32, small::s4, int>(in_global);
  product<8, 8, 128, small::b1, int>(in_global);
#if __CUDA_ARCH__ >= 800
  product<16, 16, 16, bf16, float>(in_shared);
  product<16, 16, 8, precision::tf32, float>(in_global);
  product<8, 8, 4, double, double>(anywhere);
  keep(__float_to_tf32(xf));
#endif
}
