-- Benchmarks of reading logs, replaying an application's calls, advice on them, and tuning.
local bb = require "blasbench"
local support = require "support"

local opt, parts, verdict, shell = support.opt, support.parts, support.verdict, support.shell

local function sample(name)
  return opt.folder .. "../data/logs/" .. name
end

-- Builds logs of 1 GB from copies of the sample logs. Each copy gets addresses of its own, as if
-- the application never freed any memory.
function parts.logs()
  local folder <close> = support.folder()
  local lines = { { "A log of 1 GB", "Calls", "Seconds", "Peak memory (MiB)", "under a minute" } }
  for _, kind in ipairs { "cublaslt-level2", "cublaslt-level5", "cublas" } do
    local name = "mlp." .. kind .. ".log"
    local source <close> = assert(io.open(sample(name)))
    local content, path = source:read "a", folder.path .. "/big.log"
    local copies = math.ceil(1e9 / #content)
    local file <close> = assert(io.open(path, "wb"))
    for copy = 1, copies do
      file:write((content:gsub("(0[xX])7[fF]%x%x%x%x", ("%%1%06x"):format(copy))))
    end
    file:flush()
    local output, _, seconds = shell(support.MEASURED:format("replay", path .. " --dry-run"))
    local calls = tonumber(output:match "(%d+) of %d+ calls")
    local right = calls == copies * bb.read_log(sample(name)).calls
    local memory = ("%.0f"):format(output:match "(%d+)\n$" / 1024)
    local met = verdict(right and seconds < 60)
    lines[#lines + 1] = { kind, tostring(calls), ("%.1f"):format(seconds), memory, met }
  end
  return lines
end

function parts.replay()
  local folder <close> = support.folder()
  local log, script = folder.path .. "/step.log", opt.folder .. "training.py"
  support.output_of(opt.program, "trace", "--quiet", "--log", log, "--", opt.python, script)
  local total = 0
  for _, row in ipairs(support.all_ok((support.run("replay", log)))) do
    total = total + row.count * row.time_us
  end
  local profiled = tonumber(support.output_of(opt.python, script, "profile"))
  local cells = { ("%.0f"):format(total), ("%.0f"):format(profiled) }
  return {
    { "a training step", "replayed (us)", "profiler", "within 10%" },
    { "", cells[1], cells[2], verdict(math.abs(total / profiled - 1) <= 0.1) },
  }
end

function parts.advice()
  local _, seconds, output = support.run("replay", sample "gpt2-train.cublaslt.log", "--advise")
  local change = output:match "\n +1  (pad 50257 to %d+)" or "none"
  local gain = tonumber(output:match "\n +1 +%d+  gemm bf16 m=50257 [^\n]* ([%d.]+)\n") or 0
  return {
    { "First advice", "Speedup of the forward call", "All the advice (s)", "at least 4 times" },
    { change, ("%.2f"):format(gain), ("%.1f"):format(seconds), verdict(gain >= 4) },
  }
end

local SKINNY_CASES = { "--type=bf16", "--transa=T", "--cases=" .. opt.folder .. "skinny.csv" }

-- Returns the geometric mean and the least of the gains of a tuning over another `algo`, and the
-- number of cases. The two are interleaved. In a tie, the tuning has the algorithm h1.
local function gains_over(algo, tuning)
  local algos = "--algo=" .. algo .. ",tuned"
  local rows = support.run("sweep", "--tuning=" .. tuning, algos, table.unpack(SKINNY_CASES))
  local gains = {}
  for index, pair in ipairs(support.all_ok(rows):group("m", "n", "k")) do
    local theirs, ours = pair[1], pair[2]
    gains[index] = ours.algo == theirs.algo and 1 or theirs.time_us / ours.time_us
  end
  return support.geometric_mean(gains), math.min(table.unpack(gains)), #gains
end

function parts.tuning()
  local folder <close> = support.folder()
  local tuning, percent = folder.path .. "/tuned.jsonl", support.percent
  local start = bb.now()
  support.output_of(opt.program, "tune", "--quiet", "--out=" .. tuning, table.unpack(SKINNY_CASES))
  local seconds = bb.now() - start
  local mean, worst, count = gains_over("h1", tuning)
  local autotune_mean, autotune_worst = gains_over("autotune", tuning)
  local is_met = mean >= 1.03 and worst >= 0.99 and seconds / count <= 2
  return {
    { "`tune` against", "Geometric mean of the gains", "Least gain", "target" },
    {
      "cuBLAS's default", percent(mean), percent(worst),
      verdict(is_met, "3%%, -1%%, and 2 s a shape, which took %.2f s", seconds / count),
    },
    {
      "`CUBLAS_GEMM_AUTOTUNE`", percent(autotune_mean), percent(autotune_worst),
      verdict(autotune_mean > 1, "a mean above 0%%"),
    },
  }
end
