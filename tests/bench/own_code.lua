-- Benchmarks of a script's own code and data: bb.time against a sweep and against plain C, and how
-- fast data reaches the GPU. Each measurement is a process of its own.
local support = require "support"

local opt, parts, verdict, median = support.opt, support.parts, support.verdict, support.median

-- The two ways take turns, so that a change of the GPU's clock falls on both.
local ONE_GEMM = [[
local type, n, gpu = "%s", %d, bb.device()
local A, B = gpu:buffer(type, n * n):fill "uniform", gpu:buffer(type, n * n):fill("uniform", 2)
local C = gpu:buffer(type, n * n)
for _ = 1, 5 do
  bb.run { routine = "gemm", type = type, size = n, impl = "cublas" }
  bb.time(function(blas)
    if type == "f32" then
      blas:sgemm("N", "N", n, n, n, 1, A, n, B, n, 0, C, n)
    else
      blas:gemmex("N", "N", n, n, n, 1, A, type, n, B, type, n, 0, C, type, n, "f32", -1)
    end
  end)
end]]

local function median_time(rows)
  local times = {}
  for index, row in ipairs(rows) do
    assert(row.status == "ok" and row.method == "graph", row.reason)
    times[index] = row.time_us
  end
  return median(times)
end

function parts.own_gemm()
  local lines = { { "GEMM", "Sweep (us)", "`bb.time` (us)", "Difference", "within 2% or 0.1 us" } }
  for _, case in ipairs { { "f32", 128 }, { "f32", 2048 }, { "bf16", 128 }, { "bf16", 2048 } } do
    local rows = support.run("-e", ONE_GEMM:format(table.unpack(case)))
    local swept = median_time(rows:filter { routine = "gemm" })
    local timed = median_time(rows:filter { routine = "script" })
    table.insert(lines, {
      table.concat(case, " "),
      ("%.3f"):format(swept),
      ("%.3f"):format(timed),
      ("%+.2f%%"):format(100 * (timed / swept - 1)),
      verdict(math.abs(timed - swept) <= math.max(0.02 * swept, 0.1)),
    })
  end
  return lines
end

-- sequence.cu makes the same calls.
local SEQUENCE = [[
local n, gpu = 128, bb.device()
local function uniform(length)
  return gpu:buffer("f32", length):fill "uniform"
end
local A, B, C, x, y = uniform(n * n), uniform(n * n), uniform(n * n), uniform(n), uniform(n)
bb.time(function(blas)
  for _ = 1, 5 do
    blas:sgemm("N", "N", n, n, n, 1, A, n, B, n, 0, C, n)
    blas:sgemv("N", n, n, 1, C, n, x, 1, 0, y, 1)
    blas:saxpy(n, 0.5, x, 1, y, 1)
    blas:sscal(n, 0.5, y, 1)
  end
end)]]

local function peer(...)
  return tonumber(support.output_of(opt.peers .. "/sequence", ...))
end

function parts.sequence()
  local rows = support.run("-e", SEQUENCE)
  local ours, theirs = median_time(rows), peer("graph", rows[1].calls)
  return {
    { "Plain C (us)", "`bb.time` (us)", "Difference", "within 5%" },
    {
      ("%.2f"):format(theirs), ("%.2f"):format(ours), ("%+.2f%%"):format(100 * (ours / theirs - 1)),
      verdict(math.abs(ours / theirs - 1) <= 0.05),
    },
  }
end

local AFTER_OWN_WORK = [[
local case, gpu = { routine = "saxpy", n = 128 }, bb.device()
bb.run(case)
local blas = gpu:handle()
for _ = 1, 20 do
  local x = gpu:buffer("f32", 128):fill(1)
  blas:sscal(#x, 2, x, 1)
  x:convert("f64"):difference(x)
end
bb.run(case)]]

function parts.after_own_work()
  local rows = support.run("-e", AFTER_OWN_WORK)
  local before, after = rows[1].time_us, rows[2].time_us
  return {
    { "Case", "Before a script's own calls (us)", "After them (us)", "within 0.05 us" },
    {
      "saxpy 128",
      ("%.3f"):format(before),
      ("%.3f"):format(after),
      verdict(math.abs(after - before) <= 0.05),
    },
  }
end

local BYTES = 1 << 30

-- Prints the seconds of nine copies, and saves the data for LOAD.
local COPY = [[
local from, gpu = bb.device "cpu":buffer("f32", %d):fill(1), bb.device(0)
local to = gpu:buffer("f32", #from)
for _ = 1, 9 do
  local start = bb.now()
  to:copy(from)
  gpu:sync()
  print(bb.now() - start)
end
from:save(%q, { #from // 16384, 16384 })]]

-- Prints the seconds that the file takes to load, and the KiB by which the peak memory grows.
local LOAD = [[
local function peak()
  return io.open "/proc/self/status":read "a":match "VmHWM:%%s*(%%d+)"
end
local gpu = bb.device(0)
gpu:buffer("f32", { 1 })
local before, start = peak(), bb.now()
gpu:load(%q)
print(bb.now() - start, peak() - before)]]

function parts.upload()
  local folder <close> = support.folder()
  local path, rates = folder.path .. "/a.npy", {}
  for seconds in support.output_of(opt.program, "-e", COPY:format(BYTES // 4, path)):gmatch "%S+" do
    table.insert(rates, 1e-9 * BYTES / tonumber(seconds))
  end
  local ours, theirs = median(rates), peer("copy", BYTES)
  local printed = support.output_of(opt.program, "-e", LOAD:format(path))
  local seconds, growth = printed:match "(%S+)%s+(%S+)"
  local is_fast = ours >= 0.9 * theirs
  local mebibytes = tonumber(growth) / 1024
  return {
    { "1 GiB to the GPU", "Measured", "target" },
    { "`cudaMemcpy` from pageable memory", ("%.1f GB/s"):format(theirs), "" },
    { "`copy` from the CPU device", ("%.1f GB/s"):format(ours), verdict(is_fast, "90%% of that") },
    { "`load` of a `.npy` file", ("%.1f GB/s"):format(1e-9 * BYTES / tonumber(seconds)), "" },
    { "its host memory", ("%.0f MiB"):format(mebibytes), verdict(mebibytes <= 128, "128") },
  }
end
