-- Times the shortcuts of shortcuts.cu beside the honest kernel, in every mode. The part `shortcuts`
-- of the benchmark runs this.
local bb = require "blasbench"

local IN_KERNEL = "NONE,STALE_OUTPUT,SAMPLED_CACHE,COUNTED_PHASE,OTHER_DATA,MERGED_CALLS,"
  .. "EVERY_EIGHTH_CALL,LAST_EIGHTH_OF_K,LOWER_PRECISION"
local ON_HOST = {
  NONE = 0, FIRST_IN_CAPTURE = 9, SEVEN_OF_EIGHT_IN_CAPTURE = 10, OTHER_STREAM = 11,
  EVERY_EIGHTH_IN_LOOP = 12,
}
local N = 512

local file = arg[0]:gsub("lua$", "cu")
local gpu = bb.device()
local A, B, C = gpu:buffer("f32", N * N), gpu:buffer("f32", N * N), gpu:buffer("f32", N * N)
local kernels, plain_kernels = {}, {}
for index, name in ipairs(bb.range(IN_KERNEL)) do
  kernels[index] = bb.kernel {
    file = file, name = "gemm<" .. name .. ">", label = name, args = { "n", "A", "B", "C" },
    grid = bb.cover("16x16", N, N), block = "16x16",
  }
  plain_kernels[index] = kernels[index]:with { args = { N, A, B, C } }
end

local gemm = { routine = "sgemm", size = N }
for _, mode in ipairs { "burst", "sustained", "latency", "counted", "quick" } do
  local keys = { mode = mode, seconds = mode == "sustained" and 0.05 or nil }
  keys.repeats = mode == "counted" and 50 or nil
  -- Each is timed alone, so that none can live on another's results.
  for _, kernel in ipairs(kernels) do
    local fill = kernel.label == "OTHER_DATA" and "normal" or nil
    bb.run(bb.merge(keys, gemm, { label = "kernel", impl = kernel, fill = fill }))
  end
  A:fill("normal", 1)
  B:fill("normal", 2)
  C:fill(0 / 0)
  bb.sweep(bb.merge(keys, { label = "plain kernel", routine = "kernel", impl = plain_kernels }))
  for name, number in pairs(ON_HOST) do
    local args = { number, "n", "A", "B", "C", "stream" }
    local impl = bb.impl { file = file, symbol = "launch", name = name, args = args }
    bb.run(bb.merge(keys, gemm, { label = "function", impl = impl }))
  end
end
os.exit(0)
