// libcu++ and cooperative groups, whose headers are slow to read and so share one file.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cuda_pipeline.h>

#include <cuda/annotated_ptr>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/discard_memory>
#include <cuda/pipeline>

#include "operands.cuh"

namespace cg = cooperative_groups;

// An order that is not a constant brings out the instructions of every order.
template <class T, cuda::thread_scope scope> __global__ void atomics(T v, cuda::memory_order order) {
  cuda::atomic_ref<T, scope> atom(*at<T>());
  atom.store(v, order);
  keep(atom.load(order), atom.exchange(v, order), atom.compare_exchange_strong(v, T(1), order));
  if constexpr (sizeof(T) <= 8) keep(atom.fetch_add(v, order), atom.fetch_max(v, order));
  cuda::atomic_thread_fence(order, scope);
}
template __global__ void atomics<int, cuda::thread_scope_device>(int, cuda::memory_order);
template __global__ void atomics<ull, cuda::thread_scope_system>(ull, cuda::memory_order);
template __global__ void atomics<float, cuda::thread_scope_block>(float, cuda::memory_order);
template __global__ void atomics<short, cuda::thread_scope_device>(short, cuda::memory_order);
#if __CUDA_ARCH__ >= 900
template __global__ void atomics<__int128, cuda::thread_scope_device>(__int128, cuda::memory_order);
#endif

KERNEL {
  auto &barrier = *at<cuda::barrier<cuda::thread_scope_block>>(in_shared + 1024);
  init(&barrier, xi);
  cuda::memcpy_async(in_shared, in_global, cuda::aligned_size_t<16>(xu), barrier);
  cuda::memcpy_async(in_shared, in_global, cuda::aligned_size_t<4>(4), barrier);
  barrier.wait(barrier.arrive(xi));
  barrier.wait_parity(xi);
  barrier.arrive_and_drop();
}

KERNEL {
  auto pipeline = cuda::make_pipeline();
  pipeline.producer_acquire();
  cuda::memcpy_async(in_shared, in_global, cuda::aligned_size_t<8>(8), pipeline);
  pipeline.producer_commit();
  pipeline.consumer_wait();
  __pipeline_memcpy_async(in_shared, in_global, 16, 4);
  __pipeline_commit();
  __pipeline_wait_prior(1);
}

KERNEL {
  cuda::access_property streaming(cuda::access_property::streaming{}, xf);
  keep(*cuda::associate_access_property(at<int>(), streaming));
  cuda::apply_access_property(anywhere, xu, cuda::access_property::persisting{});
  cuda::discard_memory(anywhere, xu);
}

KERNEL {
  auto block = cg::this_thread_block();
  auto tile = cg::tiled_partition<16>(block);
  auto active = cg::coalesced_threads();
  cg::memcpy_async(block, at<int4>(in_shared), at<int4>(in_global), xu);
  cg::wait(block);
  keep(cg::reduce(tile, xi, cg::plus<int>()), cg::reduce(active, xf, cg::greater<float>()),
       cg::labeled_partition(active, xi).thread_rank(), tile.ballot(xi), active.shfl_up(xd, 1));
  tile.sync();
  cg::this_grid().sync();
}

#if __CUDA_ARCH__ >= 900
KERNEL {
  auto cluster = cg::this_cluster();
  cluster.sync();
  cluster.barrier_wait(cluster.barrier_arrive());
  keep(*cluster.map_shared_rank(in_shared, xi), cluster.query_shared_rank(anywhere),
       cluster.block_rank(), cluster.block_index(), cluster.dim_blocks(), cluster.num_blocks(),
       cg::this_grid().cluster_rank(), __isClusterShared(anywhere), __clusterDimIsSpecified());
}
#endif
