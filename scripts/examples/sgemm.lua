-- Compares a naive and a tiled SGEMM with cuBLAS. A list in `block` or `defines` becomes an axis.
local bb = require "blasbench"

local opt = bb.options { size = { { 1000, 2048 }, "m, n and k" } }

local shared = {
  file = arg[0]:gsub("lua$", "cu"),
  args = { "m", "n", "k", "alpha", "A", "lda", "B", "ldb", "beta", "C", "ldc" },
  grid = function(case)
    return bb.cover(case.block, case.m, case.n)
  end,
}
local naive = bb.kernel(bb.merge(shared, { name = "naive", block = { "16x16", "32x8" } }))
local tiled = bb.kernel(bb.merge(shared, {
  name = "tiled",
  defines = { TILE = { 16, 32 } },
  block = function(case)
    return { case.TILE, case.TILE }
  end,
}))

return bb.sweep { routine = "sgemm", size = opt.size, impl = { "cublas", naive, tiled } }
