-- Holds blasbench against its peers on a GPU, and exits 1 if it misses a bar.
-- docs/performance.md has the method and the figures.
local bb = require "blasbench"

local opt = bb.options {
  peers = { "build/tests/bench", "the folder in which make bench builds the C peers" },
  program = { "build/blasbench", "blasbench itself" },
  python = { "python3", "a Python that has PyTorch" },
  seconds = { 4, "length of each sustained load" },
  only = { { "burst", "check", "sustained", "matmul", "call", "presets" }, "the parts to run" },
}

local gpu = bb.device(0):info()
local missed = 0

local function output_of(...)
  local words = {}
  for index, word in ipairs { ... } do
    words[index] = "'" .. tostring(word):gsub("'", [['\'']]) .. "'"
  end
  local pipe = assert(io.popen(table.concat(words, " ")))
  local output = pipe:read "a"
  assert(pipe:close(), "this failed: " .. table.concat(words, " "))
  return output
end

local function measured(case, extra)
  local spec = { routine = "gemm", device = 0 }
  for _, keys in ipairs { case, extra } do
    for name, value in pairs(keys) do
      spec[name] = value
    end
  end
  local row = bb.run(spec)
  assert(row.status == "ok", row.reason)
  return row
end

local function verdict(met)
  missed = missed + (met and 0 or 1)
  return met and "met" or "MISSED"
end

local function median(values)
  table.sort(values)
  return (values[(#values + 1) // 2] + values[#values // 2 + 1]) / 2
end

local parts = {}

function parts.burst()
  local script = arg[0]:gsub("bench%.lua$", "kernel_time.py")
  local lines =
    { { "bf16 GEMM", "burst (us)", "profiler (us)", "difference", "within 0.3 us or 5%" } }
  for size, kernel in output_of(opt.python, script, 128, 512, 2048):gmatch "(%d+) (%S+)" do
    local ours = measured({ type = "bf16", size = tonumber(size) }, {}).time_us
    lines[#lines + 1] = {
      size,
      ("%.2f"):format(ours),
      ("%.2f"):format(kernel),
      ("%+.2f"):format(ours - kernel),
      verdict(math.abs(ours - kernel) <= math.max(0.3, 0.05 * kernel)),
    }
  end
  assert(#lines == 4, "the profiler gave no times")
  return lines
end

function parts.check()
  local function seconds(check)
    local start = bb.now()
    measured({ type = "hsh", m = 12288, n = 9216, k = 32768, transb = "T" }, { check = check })
    return bb.now() - start
  end
  seconds(false) -- grows the pool and loads the kernels
  local lines =
    { { "hsh 12288 x 9216 x 32768", "checked (s)", "unchecked (s)", "check (s)", "at most 0.5 s" } }
  for run = 1, 3 do
    local with, without = seconds(true), seconds(false)
    lines[#lines + 1] = {
      "run " .. run,
      ("%.3f"):format(with),
      ("%.3f"):format(without),
      ("%.3f"):format(with - without),
      verdict(with - without <= 0.5),
    }
  end
  return lines
end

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

-- Each side runs in a process of its own, because the rest that a card gets while a process starts
-- is worth about 1% of its rate.
local function sustained_rate(shape)
  local words = { opt.program, "sweep", "gemm", "--device=0", "--mode=sustained" }
  for index, key in ipairs { "type", "m", "n", "k", "transa", "transb", "fast-accum" } do
    words[#words + 1] = shape[index] and ("--%s=%s"):format(key, shape[index]) or nil
  end
  local base = os.tmpname()
  words[#words + 1] = "--seconds=" .. opt.seconds
  words[#words + 1] = "--out=" .. base .. ".jsonl"
  output_of(table.unpack(words))
  local row = bb.load(base .. ".jsonl")[1]
  os.remove(base .. ".jsonl")
  os.remove(base)
  return row.gflops
end

-- In this order, a card that is steadily warming favours neither.
local function race(name, our_rate, shape, ...)
  local words = { table.unpack(shape) }
  table.move({ ... }, 1, select("#", ...), #words + 1, words)
  local function plain_rate()
    return tonumber(output_of(opt.peers .. "/plain_loop", table.unpack(words)))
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

function parts.sustained()
  local lines = { { "sustained", "TFLOP/s", "plain loop", "ratio", "at least 0.99" } }
  for _, shape in ipairs(shapes) do
    local name = ("%s %d x %d x %d %s%s"):format(table.unpack(shape))
    name = name .. (shape[7] and ", fast_accum" or "")
    lines[#lines + 1] = race(name, sustained_rate, shape, opt.seconds)
  end
  return lines
end

-- The first five shapes are those by which operators accept a card, with -T=1000 and -B=0.
function parts.matmul()
  local lines = { { "matmul", "TFLOP/s", "plain loop", "ratio", "at least 0.99" } }
  for _, shape in ipairs { table.unpack(shapes, 1, 5) } do
    local code, m, n, k, transa = table.unpack(shape)
    local flags = "-P=%s -m=%d -n=%d -k=%d -T=1000 %s=1 -B=0"
    flags = flags:format(code, m, n, k, transa == "T" and "-ta" or "-tb")
    local function front_end_rate()
      local words = bb.range((flags:gsub(" ", ",")))
      return tonumber(output_of(opt.program, table.unpack(words)):match "Gflops = (%S+)")
    end
    lines[#lines + 1] = race(flags, front_end_rate, shape, 100, 1000)
  end
  return lines
end

-- The host's speed wanders, so each round from Lua is held against the rounds from C beside it. A
-- round is short enough for the launch queue to hold it, so that only the host's time counts.
function parts.call()
  local device, calls, rounds, n = bb.device(0), 500, 200, 16
  local blas = device:handle()
  local a, b, c = device:buffer("s", n * n), device:buffer("s", n * n), device:buffer("s", n * n)
  local loops = {}
  function loops.saxpy()
    for _ = 1, calls do
      blas:saxpy(n, 1, a, 1, b, 1)
    end
  end
  function loops.sgemv()
    for _ = 1, calls do
      blas:sgemv("N", n, n, 1, a, n, b, 1, 0, c, 1)
    end
  end
  function loops.sgemm()
    for _ = 1, calls do
      blas:sgemm("N", "N", n, n, n, 1, a, n, b, n, 0, c, n)
    end
  end
  function loops.sgemm_of_changing_size()
    for i = 1, calls do
      blas:sgemm("N", "N", n - i % 2, n, n, 1, a, n, b, n, 0, c, n)
    end
  end
  local lines = { { "call", "from C (us)", "from Lua, more by", "at most 1 us" } }
  for name in ("saxpy sgemv sgemm sgemm_of_changing_size"):gmatch "%S+" do
    local peer = assert(package.loadlib(opt.peers .. "/call_cost.so", "loop_" .. name))
    local function microseconds(loop)
      device:sync()
      local start = bb.now()
      loop()
      return 1e6 * (bb.now() - start) / calls
    end
    local theirs, more = {}, {}
    for round = 1, rounds do
      local before, ours, after = microseconds(peer), microseconds(loops[name]), microseconds(peer)
      theirs[round] = (before + after) / 2
      more[round] = ours - theirs[round]
    end
    local cells = { ("%.2f"):format(median(theirs)), ("%+.2f"):format(median(more)) }
    lines[#lines + 1] = { name, cells[1], cells[2], verdict(median(more) <= 1) }
  end
  return lines
end

function parts.presets()
  local lines = { { "command", "seconds", "bar", "" } }
  for name in ("level1 level2 level3 batched verify"):gmatch "%S+" do
    local start, bar = bb.now(), name == "verify" and 120 or 60
    local quoted = "'" .. opt.program:gsub("'", [['\'']]) .. "'"
    local _, _, status = os.execute(("%s %s >/dev/null 2>&1"):format(quoted, name))
    -- A wrong result is the library's fault, and ends no run early.
    assert(status <= 1, name .. " failed")
    local spent = bb.now() - start
    lines[#lines + 1] = { name, ("%.1f"):format(spent), tostring(bar), verdict(spent <= bar) }
  end
  return lines
end

print(
  ("%s, %s W, driver %s, %s"):format(
    gpu.card,
    gpu.power_limit_w,
    gpu.driver_version,
    gpu.library_version
  )
)
for _, name in ipairs(opt.only) do
  print("\n" .. bb.columns(assert(parts[name], "--help lists the parts")()))
  io.stdout:flush()
end
os.exit(missed == 0)
