-- Benchmarks of the commands that draw conclusions from rows: compare, accept, fleet and report.
local bb = require "blasbench"
local jsonl = require "blasbench.rows.jsonl"
local support = require "support"

local parts, verdict, shell = support.parts, support.verdict, support.shell

local function save(path, header, count, row_at)
  local file <close> = assert(io.open(path, "wb"))
  file:write(jsonl.header_line(header))
  for index = 1, count do
    file:write(jsonl.row_line(row_at(index)))
  end
end

local function at_speed(row, speed)
  local times = { time_us = row.time_us / speed, gflops = row.gflops * speed }
  return bb.merge(row, times, { gbps = row.gbps * speed })
end

function parts.compare()
  local folder <close> = support.folder()
  local function path(run)
    return ("%s/%s.jsonl"):format(folder.path, run)
  end
  local lines = { { "gemm, against the run before", "largest change", "verdict", "no regression" } }
  for run = 0, 5 do
    shell("$B gemm --device 0 --out " .. path(run))
    if run > 0 then
      local output, status = shell(("$B compare %s %s"):format(path(run - 1), path(run)))
      local most = 0
      for _, pair in ipairs(bb.compare(bb.load(path(run - 1)), (bb.load(path(run))))) do
        most = math.max(most, math.abs(pair.ratio - 1))
      end
      local change, said = ("%.1f%%"):format(100 * most), output:match "([^\n]*)\n$"
      lines[run + 1] = { "run " .. run, change, said, verdict(status == 0) }
    end
  end
  local rows, header = bb.load(path(5))
  local caught = 0
  for slow = 1, #rows do
    save(path "slow", header, #rows, function(index)
      return at_speed(rows[index], index == slow and 1 / 1.05 or 1)
    end)
    local _, status = shell(("$B compare %s %s 2>&1"):format(path(5), path "slow"))
    if status == 1 then
      caught = caught + 1
    end
  end
  local outcome = ("caught for %d of %d rows"):format(caught, #rows)
  lines[#lines + 1] = { "a copy with one row slower", "5.0%", outcome, verdict(caught == #rows) }
  return lines
end

function parts.accept()
  local folder <close> = support.folder()
  local own, raised = folder.path .. "/own.jsonl", folder.path .. "/raised.jsonl"
  local first, passed, seconds = shell("$B accept --device 0 --out " .. own)
  local rows, header = bb.load(own)
  save(raised, header, #rows, function(index)
    return at_speed(rows[index], 1.1)
  end)
  local second, failed = shell("$B accept --device 0 --baseline " .. raised)
  print(first .. "\n" .. second)
  local in_time = verdict(passed == 0 and seconds <= 90)
  return {
    { "accept passes within 90 s", ("%.1f s"):format(seconds), in_time },
    { "and fails against a baseline 10% higher", "exit " .. failed, verdict(failed == 1) },
  }
end

local function sample()
  return bb.load(support.opt.folder .. "../data/accept-1.jsonl")
end

-- Generates the records of 4,096 GPUs. The healthy ones are within 1.5% of the sample record, three
-- are 5% slower than it, and one is missing.
function parts.fleet()
  local folder <close> = support.folder()
  local rows, header = sample()
  local slow = { [5] = true, [2000] = true, [4000] = true }
  math.randomseed(1)
  for gpu = 0, 4095 do
    local own = { host = "node" .. gpu // 8, device = gpu % 8, uuid = "GPU-" .. gpu }
    local speed = slow[gpu] and 0.95 or 0.985 + 0.03 * math.random()
    if gpu ~= 777 then
      save(("%s/%d.jsonl"):format(folder.path, gpu), bb.merge(header, own), #rows, function(index)
        return bb.merge(at_speed(rows[index], speed), { device = own.device, uuid = own.uuid })
      end)
    end
  end
  local output, _, seconds = shell(("$B fleet %s/* --expect 4096 2>&1"):format(folder.path))
  local right = output:find "3 failed, 1 of 4096 missing" and output:find "node97 %(7%)"
  for gpu in pairs(slow) do
    right = right and output:find("GPU%-" .. gpu .. " ")
  end
  local met = verdict(right and seconds <= 10)
  return { { "3 slow and 1 missing of 4096, in 10 s", ("%.1f s"):format(seconds), met } }
end

function parts.scale()
  local folder <close> = support.folder()
  local rows, header = sample()
  local path, took = folder.path .. "/rows.jsonl", {}
  local commands = {
    { "report", ("%s --out %s/a.html"):format(path, folder.path) },
    { "compare", ("%s %s --out %s/b.html"):format(path, path, folder.path) },
  }
  for _, count in ipairs { 10000, 100000 } do
    save(path, header, count, function(index)
      local m, n, k = 256 * (index % 50 + 1), 256 * (index // 50 % 50 + 1), 64 * (index // 2500 + 1)
      local case = bb.plan({ routine = "gemm", type = "bf16", m = m, n = n, k = k, device = 0 })[1]
      case.status, case.checked, case.time_us = "ok", true, 3 + case.flops / 7e8
      case.gflops, case.gbps = case.flops / case.time_us / 1e3, case.bytes / case.time_us / 1e3
      local row = bb.merge(rows[1], case)
      row.trace_s, row.trace_w = nil, nil
      return row
    end)
    for _, command in ipairs(commands) do
      local output, _, seconds = shell(support.MEASURED:format(table.unpack(command)))
      local user, memory = output:match "(%d+)\n(%d+)\n$"
      took[#took + 1] = { seconds, user / 100, memory / 1024 }
    end
  end
  local lines = { { "", "10,000 rows", "100,000 rows", "at most 12 times as much" } }
  for index, command in ipairs(commands) do
    local few, many = took[index], took[index + #commands]
    lines[index + 1] = {
      command[1],
      ("%.1f s (user %.1f), %.0f MiB"):format(table.unpack(few)),
      ("%.1f s (user %.1f), %.0f MiB"):format(table.unpack(many)),
      verdict(many[2] <= 12 * few[2] and many[3] <= 12 * few[3]),
    }
  end
  return lines
end
