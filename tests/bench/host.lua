-- Benchmarks that need no GPU: long lists of rows and of cases, and the check on the CPU. Some of
-- their targets are fractions of what the release 0688e74 takes, which --earlier must name.
local bb = require "blasbench"
local support = require "support"

local parts, verdict = support.parts, support.verdict

local function size_of(index)
  return 256 * (index % 50 + 1), 256 * (index // 50 % 50 + 1), 64 * (index // 2500 + 1)
end

-- Returns the user time of a command in seconds, and its peak memory in MiB.
local function cost_of(preset, arguments)
  local output = support.shell(support.MEASURED:format(preset, arguments) .. " | tail -2")
  local user, memory = output:match "(%d+)\n(%d+)\n$"
  return user / 100, memory / 1024
end

-- Returns the cells of a command: its time, its memory, and a verdict against the earlier build.
local function beside_earlier(preset, arguments, time_fraction, memory_fraction)
  local seconds, mib = cost_of(preset, arguments)
  local old_seconds, old_mib = support.with_earlier(cost_of, preset, arguments)
  local met = ""
  if old_seconds then
    local is_met = seconds <= time_fraction * old_seconds and mib <= memory_fraction * old_mib
    met = verdict(is_met, "earlier %.1f s, %.0f MiB", old_seconds, old_mib)
  end
  return ("%.1f"):format(seconds), ("%.0f"):format(mib), met
end

function parts.scale()
  local folder <close> = support.folder()
  local rows, header = support.sample()
  local path = folder.path .. "/rows.jsonl"
  support.save(path, header, 100000, function(index)
    local m, n, k = size_of(index)
    local case = bb.plan({ routine = "gemm", type = "bf16", m = m, n = n, k = k, device = 0 })[1]
    case.status, case.checked, case.time_us = "ok", true, 3 + case.flops / 7e8
    case.gflops, case.gbps = case.flops / case.time_us / 1e3, case.bytes / case.time_us / 1e3
    local row = bb.merge(rows[1], case)
    row.trace_s, row.trace_w = nil, nil
    return row
  end)
  local out = (" --out %s/page.html"):format(folder.path)
  return {
    { "100,000 rows, as a page", "User time (s)", "Peak memory (MiB)", "a third, and half" },
    { "`report`", beside_earlier("report", path .. out, 1 / 3, 1 / 2) },
    { "`compare`", beside_earlier("compare", path .. " " .. path .. out, 1 / 3, 1 / 2) },
  }
end

function parts.planning()
  local folder <close> = support.folder()
  local path = folder.path .. "/cases.csv"
  local file = assert(io.open(path, "wb"))
  file:write "label,type,m,n,k,transa\n"
  for index = 1, 100000 do
    local m, n, k = size_of(index)
    file:write(("layer%d,bf16,%d,%d,%d,%s\n"):format(index, m, n, k, index % 2 == 0 and "T" or "N"))
  end
  file:close()
  local arguments = "gemm --dry-run --device 0 --cases " .. path
  return {
    { "100,000 cases from a CSV file", "User time (s)", "Peak memory (MiB)", "a fifth" },
    { "`sweep --dry-run`", beside_earlier("sweep", arguments, 1 / 5, 1) },
  }
end

function parts.cpu_check()
  local function seconds(check)
    local start = bb.now()
    local case = { routine = "dgemm", size = 1500, device = "cpu", mode = "untimed", check = check }
    assert(bb.run(case).status == "ok")
    return bb.now() - start
  end
  seconds(true) -- This warm-up grows the memory pool.
  local with, without = {}, {}
  for run = 1, 15 do
    with[run], without[run] = seconds(true), seconds(false)
  end
  local checked, unchecked = support.median(with), support.median(without)
  return {
    { "On the CPU", "Checked (s)", "Unchecked (s)", "Ratio", "at most 3" },
    {
      "an untimed dgemm of 1500", ("%.3f"):format(checked), ("%.3f"):format(unchecked),
      ("%.2f"):format(checked / unchecked), verdict(checked <= 3 * unchecked),
    },
  }
end

function parts.cpu_verify()
  local output, status, seconds = support.shell "taskset -c 0,1 $B verify --device cpu --quiet"
  assert(status == 0 or output:find "Every failure is a known defect", "verify found a new fault")
  return {
    { "`verify` on the CPU", "Seconds", "at most 90" },
    { output:match "%d+ cases", ("%.0f"):format(seconds), verdict(seconds <= 90) },
  }
end
