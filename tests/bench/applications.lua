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
  local lines = { { "a log of 1 GB", "calls", "seconds", "MiB", "under a minute" } }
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
    lines[#lines + 1] = { name, tostring(calls), ("%.1f"):format(seconds), memory, met }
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
  print(output)
  local change = output:match "\n +1  (pad 50257 to %d+)" or "none"
  local gain = tonumber(output:match "\n +1 +%d+  gemm bf16 m=50257 [^\n]* ([%d.]+)\n") or 0
  return {
    { "GPT-2's first advice", "forward call", "seconds", "at least 4 times" },
    { change, ("%.2f"):format(gain), ("%.1f"):format(seconds), verdict(gain >= 4) },
  }
end

-- The gains are measured again in a new process, which interleaves each winner with the default.
function parts.tuning()
  local folder <close> = support.folder()
  local saved = folder.path .. "/tuned.jsonl"
  local cases = ("--type bf16 --transa T --cases %sskinny.csv"):format(opt.folder)
  local output, _, seconds = shell(("$B tune %s --quiet --out %s"):format(cases, saved))
  print(output)
  local again = folder.path .. "/again.jsonl"
  shell(("$B sweep %s --tuning %s --algo h1,tuned --quiet --out %s"):format(cases, saved, again))
  local rows = support.all_ok((bb.load(again)))
  local lines, log_sum, worst = { { "shape", "default (us)", "tuned", "gain" } }, 0, math.huge
  for index = 1, #rows, 2 do
    local default, tuned = rows[index], rows[index + 1]
    local gain = tuned.algo == "h1" and 1 or default.time_us / tuned.time_us
    log_sum, worst = log_sum + math.log(gain), math.min(worst, gain)
    lines[#lines + 1] = {
      ("%d x %d x %d"):format(default.m, default.n, default.k),
      ("%.2f"):format(default.time_us),
      tuned.algo == "h1" and "tie" or ("%.2f"):format(tuned.time_us),
      ("%.1f%%"):format(100 * gain - 100),
    }
  end
  local count = #rows // 2
  local mean, each = math.exp(log_sum / count), seconds / count
  for _, line in ipairs {
    { "geometric mean, at least 3%", ("%.1f%%"):format(100 * mean - 100), verdict(mean >= 1.03) },
    { "worst, at least -1%", ("%.1f%%"):format(100 * worst - 100), verdict(worst >= 0.99) },
    { "seconds a shape, at most 2", ("%.2f"):format(each), verdict(each <= 2) },
  } do
    lines[#lines + 1] = line
  end
  return lines
end
