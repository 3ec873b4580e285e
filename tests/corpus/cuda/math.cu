// The math library, and the integer and SIMD intrinsics.
#include "operands.cuh"

#define UNARY(name) name##f(xf), name(xd)
#define BINARY(name) name##f(xf, yf), name(xd, yd)

KEEP(UNARY(sin), UNARY(cospi), UNARY(tan), UNARY(asin), BINARY(atan2))
KEEP(UNARY(sinh), UNARY(tanh), UNARY(acosh), UNARY(erf), UNARY(erfinv), tgammaf(xf))
KEEP(UNARY(exp), UNARY(exp2), UNARY(expm1), UNARY(log), UNARY(log2), UNARY(log1p), BINARY(pow))
KEEP(UNARY(sqrt), UNARY(rsqrt), UNARY(cbrt), BINARY(hypot), BINARY(fmod), BINARY(remainder))
KEEP(UNARY(floor), UNARY(ceil), UNARY(trunc), UNARY(round), UNARY(rint), UNARY(llrint),
     UNARY(llround), UNARY(fabs), UNARY(logb), UNARY(ilogb))
KEEP(BINARY(fmin), BINARY(fmax), BINARY(fdim), BINARY(copysign), BINARY(nextafter),
     fmaxf(fmaxf(xf, yf), zf), ldexpf(xf, xi), frexp(xd, at<int>()), modff(xf, at<float>()))
KEEP(isnan(xf), isinf(xf), isfinite(xf), signbit(xf), isnan(xd), isinf(xd), isfinite(xd))
KEEP(xf / yf, 1 / xf, xf * yf + zf, -xf, xf < yf, !(xf >= yf), xd / yd, 1 / xd, xd * yd - zd)
KEEP(__sinf(xf), __cosf(xf), __tanf(xf), __tanhf(xf), __expf(xf), __exp10f(xf), __logf(xf),
     __powf(xf, yf), __fdividef(xf, yf), __saturatef(xf), __frsqrt_rn(xf))
KEEP(ROUNDED(__fadd, xf, yf), ROUNDED(__fsub, xf, yf), ROUNDED(__fmul, xf, yf),
     ROUNDED(__fdiv, xf, yf), ROUNDED(__fmaf, xf, yf, zf), ROUNDED(__fmaf_ieee, xf, yf, zf),
     ROUNDED(__frcp, xf), ROUNDED(__fsqrt, xf))
KEEP(ROUNDED(__dadd, xd, yd), ROUNDED(__dsub, xd, yd), ROUNDED(__dmul, xd, yd),
     ROUNDED(__ddiv, xd, yd), ROUNDED(__fma, xd, yd, zd), ROUNDED(__drcp, xd), ROUNDED(__dsqrt, xd))
KEEP(ROUNDED(__float2int, xf), ROUNDED(__float2uint, xf), ROUNDED(__float2ll, xf),
     ROUNDED(__float2ull, xf), ROUNDED(__int2float, xi), ROUNDED(__uint2float, xu),
     ROUNDED(__ll2float, xl), ROUNDED(__ull2float, xq))
KEEP(ROUNDED(__double2int, xd), ROUNDED(__double2uint, xd), ROUNDED(__double2ll, xd),
     ROUNDED(__double2ull, xd), ROUNDED(__ll2double, xl), ROUNDED(__ull2double, xq),
     ROUNDED(__double2float, xd), __double2hiint(xd), __hiloint2double(xi, yi))

#if __CUDA_ARCH__ >= 1000
#define PAIRS any<float2>(), any<float2>(1)
KEEP(ROUNDED(__fadd2, PAIRS), ROUNDED(__fmul2, PAIRS), ROUNDED(__ffma2, PAIRS, any<float2>(2)))
#endif

template <class T> __device__ void integers() {
  T a = any<T>(), b = any<T>(1);
  keep<T, T, T, T, T, T, T, T>(a + b, a - b, a * b + a, a / b, a % b, a / 7, -a, ~a);
  keep<T, T, T, T, T, T, T>(a << b, a >> b, a & b, a | b, a ^ b, a < b ? a : b, a >> 3 & 15);
  keep(a == b, a > b, a <= b, (float)a, (double)a, (long long)a, (T)xf, (T)xd);
}
template <class... T> __global__ void all_integers() { (integers<T>(), ...); }
template __global__ void all_integers<signed char, unsigned char, short, unsigned short, int,
                                      unsigned, long long, ull, __int128>();

KEEP(__brev(xu), __brevll(xq), __clz(xi), __clzll(xl), __ffs(xi), __ffsll(xl), __popc(xu),
     __popcll(xq), __fns(xu, yu, xi), __byte_perm(xu, yu, zu), __byte_perm(xu, yu, 0x5410))
KEEP(__mul24(xi, yi), __umul24(xu, yu), __mulhi(xi, yi), __umulhi(xu, yu), __mul64hi(xl, yl),
     __umul64hi(xq, yq), (long long)xi * yi + xl, (ull)xu * yu, xs * ys, __sad(xi, yi, zu),
     __usad(xu, yu, zu), __hadd(xi, yi), __urhadd(xu, yu), abs(xi), llabs(xl))
KEEP(__funnelshift_l(xu, yu, zu), __funnelshift_lc(xu, yu, zu), __funnelshift_r(xu, yu, zu),
     __funnelshift_rc(xu, yu, zu), xq << 9 | xq >> 55, xq << xi | xq >> (64 - xi))
KEEP(__dp4a(xi, yi, zi), __dp4a(xu, yu, zu), __dp2a_lo(xi, yi, zi), __dp2a_lo(xu, yu, zu),
     __dp2a_hi(xi, yi, zi), __dp2a_hi(xu, yu, zu))

#define SIMD(name) name##2(xu, yu), name##4(xu, yu)
#define SIGNS(name) SIMD(name##s), SIMD(name##u)
KEEP(__vabs2(xu), __vabs4(xu), __vabsss2(xu), __vabsss4(xu), __vneg2(xu), __vneg4(xu),
     __vnegss2(xu), __vnegss4(xu))
KEEP(SIMD(__vadd), SIGNS(__vavg), SIMD(__vaddss), SIMD(__vaddus), SIMD(__vhaddu), SIMD(__vsub),
     SIMD(__vsubss), SIMD(__vsubus))
KEEP(SIGNS(__vabsdiff), SIGNS(__vsad), SIGNS(__vmin), SIGNS(__vmax))
KEEP(SIMD(__vcmpeq), SIMD(__vcmpne), SIGNS(__vcmplt), SIGNS(__vcmpge), SIMD(__vseteq),
     SIMD(__vsetne), SIGNS(__vsetle), SIGNS(__vsetgt))

#define DPX(name) name##_s32(xi, yi, zi), name##_s32_relu(xi, yi, zi), name##_u32(xu, yu, zu), \
  name##_s16x2(xu, yu, zu), name##_s16x2_relu(xu, yu, zu), name##_u16x2(xu, yu, zu)
KEEP(DPX(__vimax3), DPX(__vimin3), DPX(__viaddmax), DPX(__viaddmin))
KEEP(__vibmax_s32(xi, yi, at<bool>()), __vibmin_u16x2(xu, yu, at<bool>(), at<bool>() + 1))
