; What takes more than one instruction: control flow, calls, the stack, directives and folds.

%pair = type { i8, double, <2 x half> }

@in_global = addrspace(1) global [16 x i32] zeroinitializer
@in_shared = addrspace(3) global [16 x i32] undef
@in_constant = addrspace(4) constant [4 x float] [float 1.0, float 2.0, float 3.0, float 4.0]
@other_name = alias i32 (i32, i32), ptr @jumps

declare %pair @make(i1, i8, i16, i128, <4 x float>, ptr byval(%pair))
declare i32 @variadic(ptr, ...)
declare void @stop() noreturn
declare void @use(ptr)

define i32 @jumps(i32 %which, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %again]
  switch i32 %which, label %again [
    i32 0, label %a  i32 1, label %b  i32 2, label %c  i32 3, label %d  i32 4, label %e ]
a:
  call void @stop()
  unreachable
b:
  call void @llvm.trap()
  unreachable
c:
  call void @llvm.debugtrap()
  br label %again
d:
  ret i32 %i
e:
  store volatile i32 7, ptr addrspace(3) getelementptr (i32, ptr addrspace(3) @in_shared, i32 2)
  br label %again
again:
  %next = add i32 %i, 1
  %done = icmp sge i32 %next, %n
  br i1 %done, label %d, label %loop, !llvm.loop !0
}

define %pair @calls(ptr %callee, ptr %p, i128 %wide, <4 x float> %v) {
  %made = call %pair @make(i1 true, i8 2, i16 3, i128 %wide, <4 x float> %v, ptr byval(%pair) %p)
  %n = call i32 (ptr, ...) @variadic(ptr %p, i32 1, double 2.0, ptr @jumps)
  %m = call i32 @other_name(i32 %n, i32 0)
  %x = call float %callee(i32 %m, half 1.0)
  call void %callee()
  call void @use(ptr addrspacecast (ptr addrspace(1) @in_global to ptr))
  call void @use(ptr addrspacecast (ptr addrspace(3) @in_shared to ptr))
  call void @use(ptr addrspacecast (ptr addrspace(4) @in_constant to ptr))
  ret %pair %made
}

define double @takes_any(i32 %n, ...) {
  %list = alloca ptr
  call void @llvm.va_start(ptr %list)
  %x = va_arg ptr %list, double
  call void @llvm.va_end(ptr %list)
  ret double %x
}

define void @stack(i64 %n) {
  %fixed = alloca [8 x i32]
  %saved = call ptr @llvm.stacksave()
  %dynamic = alloca i8, i64 %n, align 16
  call void @use(ptr %fixed)
  call void @use(ptr %dynamic)
  call void @llvm.stackrestore(ptr %saved)
  ret void
}

define void @folds(ptr %out, i16 %s, i32 %a, i32 %b, i64 %c, float %x, float %y, half %h) {
  %product = mul i32 %a, %b
  %mad = add i32 %product, 5
  store volatile i32 %mad, ptr %out
  %long = sext i32 %a to i64
  %wide = mul i64 %long, 12
  store volatile i64 %wide, ptr %out
  %shifted = lshr i64 %c, 9
  %field = and i64 %shifted, 1023
  store volatile i64 %field, ptr %out
  %least = call i32 @llvm.smin(i32 %a, i32 %b)
  %relu = call i32 @llvm.smax(i32 %least, i32 0)
  store volatile i32 %relu, ptr %out
  %fma = call nnan nsz half @llvm.fma(half %h, half %h, half %h)
  %positive = call nnan nsz half @llvm.maxnum(half %fma, half 0.0)
  store volatile half %positive, ptr %out
  %widened = fpext half %h to float
  %mixed = fadd float %widened, %x
  store volatile float %mixed, ptr %out
  %root = call fast float @llvm.sqrt(float %y)
  %inverse = fdiv fast float 1.0, %root
  store volatile float %inverse, ptr %out
  %cycles = call i64 @llvm.readcyclecounter()
  %before = getelementptr i64, ptr %out, i64 -1
  store volatile i64 %cycles, ptr %before
  %time = call i64 @llvm.readsteadycounter()
  store volatile i64 %time, ptr %out
  ret void
}

define i32 @barriers(i1 %p) {
  call void @llvm.nvvm.barrier.cta.sync.aligned.count(i32 1, i32 64)
  call void @llvm.nvvm.barrier.cta.arrive.count(i32 15, i32 1024)
  %n = call i32 @llvm.nvvm.barrier.cta.red.popc.count(i32 2, i32 32, i1 %p)
  ret i32 %n
}

define void @masked(ptr addrspace(1) %p) {
  %v = call <4 x i64> @llvm.masked.load(ptr addrspace(1) align 32 %p, <4 x i1> <i1 1, i1 1, i1 0, i1 1>, <4 x i64> poison)
  call void @llvm.masked.store(<4 x i64> %v, ptr addrspace(1) align 32 %p, <4 x i1> <i1 1, i1 0, i1 0, i1 1>)
  ret void
}

define ptx_kernel void @bounded(ptr byval(%pair) align 8 "nvvm.grid_constant" %p)
    "nvvm.maxntid"="256,1,1" "nvvm.minctasm"="2" "nvvm.maxclusterrank"="4" {
  call void @use(ptr %p)
  ret void
}

define ptx_kernel void @clustered()
    "nvvm.reqntid"="32,4" "nvvm.maxnreg"="64" "nvvm.cluster_dim"="2,1,1" {
  ret void
}

define ptx_kernel void @blocks_as_clusters()
    "nvvm.reqntid"="32,1,1" "nvvm.cluster_dim"="2,2,1" "nvvm.blocksareclusters" {
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}
