-- Benchmarks of rates: under sustained load against a plain C loop, and the best that the command
-- peak finds.
local bb = require "blasbench"
local support = require "support"

local opt, parts, verdict = support.opt, support.parts, support.verdict

local LOAD_SECONDS = 4

-- Each entry has the type, m, n, k, transa, transb and fast_accum.
local shapes = {
  { "bisb_imma", 8192, 3456, 16384, "T", "N", false },
  { "hsh", 12288, 9216, 32768, "N", "T", false },
  { "sss_fast_tf32", 8192, 3456, 16384, "T", "N", false },
  { "ddd", 3456, 2048, 16384, "N", "T", false },
  { "sss", 3456, 2048, 16384, "N", "T", false },
  { "qqssq", 4224, 2048, 16384, "T", "N", false },
  { "qqssq", 4224, 2048, 16384, "T", "N", true },
  { "tst", 8192, 8192, 8192, "T", "N", false },
}

-- Each side runs in a process of its own. The GPU cools down while a process starts, which is worth
-- about 1% of its rate.
local function sustained_rate(shape)
  local words = { "sweep", "gemm", "--mode=sustained", "--seconds=" .. LOAD_SECONDS }
  for index, key in ipairs { "type", "m", "n", "k", "transa", "transb", "fast-accum" } do
    words[#words + 1] = shape[index] and ("--%s=%s"):format(key, shape[index]) or nil
  end
  return support.run(table.unpack(words))[1].gflops
end

-- Measures the plain loop, blasbench twice, and the plain loop again. In this order, a GPU that
-- warms up steadily favours neither side.
local function compare_rates(name, our_rate, shape, ...)
  local words = { table.unpack(shape) }
  table.move({ ... }, 1, select("#", ...), #words + 1, words)
  local function plain_rate()
    return tonumber(support.output_of(opt.peers .. "/plain_loop", table.unpack(words)))
  end
  local theirs = plain_rate()
  local ours = (our_rate(shape) + our_rate(shape)) / 2e3
  theirs = (theirs + plain_rate()) / 2e3
  return {
    name,
    ("%.1f"):format(ours),
    ("%.1f"):format(theirs),
    ("%.3f"):format(ours / theirs),
    verdict(ours >= 0.99 * theirs),
  }
end

local function compare_sustained(some_shapes)
  local lines = { { "Case", "blasbench (TFLOP/s)", "Plain loop", "Ratio", "at least 0.99" } }
  for _, shape in ipairs(some_shapes) do
    local name = ("`%s` %d x %d x %d %s%s"):format(table.unpack(shape))
    name = name .. (shape[7] and ", `fast_accum`" or "")
    lines[#lines + 1] = compare_rates(name, sustained_rate, shape, LOAD_SECONDS)
  end
  return lines
end

function parts.sustained()
  return compare_sustained { table.unpack(shapes, #shapes - 1) }
end

function parts.all_sustained()
  return compare_sustained(shapes)
end

-- Operators accept a GPU by the first five shapes, which they run with -T=1000 and -B=0.
local function compare_front_end(shape_count)
  local lines = { { "matmul", "TFLOP/s", "plain loop", "ratio", "at least 0.99" } }
  for _, shape in ipairs { table.unpack(shapes, 1, shape_count) } do
    local code, m, n, k, transa = table.unpack(shape)
    local flags = "-P=%s -m=%d -n=%d -k=%d -T=1000 %s=1 -B=0"
    flags = flags:format(code, m, n, k, transa == "T" and "-ta" or "-tb")
    local function front_end_rate()
      local words = bb.range((flags:gsub(" ", ",")))
      return tonumber(support.output_of(opt.program, table.unpack(words)):match "Gflops = (%S+)")
    end
    lines[#lines + 1] = compare_rates(flags, front_end_rate, shape, 100, 1000)
  end
  return lines
end

function parts.matmul()
  return compare_front_end(1)
end

function parts.all_matmul()
  return compare_front_end(5)
end

-- Times `peak` over a list of types. Only the first type's rate is shown and judged.
local function search_peaks(types)
  local rows, seconds = support.run("peak", "--mode=burst", "--type=" .. types)
  local row = support.all_ok(rows)[1]
  return {
    { "m x n x k", "TFLOP/s", "Clock (MHz)", "The search (s)", "800 in 30 s" },
    {
      ("%d x %d x %d"):format(row.m, row.n, row.k), ("%.1f"):format(row.gflops / 1e3),
      tostring(row.clock_mhz), ("%.1f"):format(seconds),
      verdict(row.gflops >= 800e3 and seconds <= 30),
    },
  }
end

function parts.peak()
  return search_peaks "bf16"
end

function parts.all_peaks()
  return search_peaks "bf16,f16,e4m3,i8,tf32,f32,f64"
end
