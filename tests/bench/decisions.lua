-- Benchmarks of the commands that draw conclusions from rows: compare, accept and fleet.
local bb = require "blasbench"
local support = require "support"

local parts, verdict, shell = support.parts, support.verdict, support.shell
local save = support.save

-- Returns the row that a faster or slower GPU would give. A row without a time stays as it is.
local function at_speed(row, speed)
  if not row.time_us then
    return row
  end
  return bb.merge(row, {
    time_us = row.time_us / speed,
    gflops = row.gflops and row.gflops * speed,
    gbps = row.gbps and row.gbps * speed,
  })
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

-- Generates the records of 4,096 GPUs. The healthy ones are within 1.5% of the sample record, three
-- are 5% slower than it, and one is missing.
function parts.fleet()
  local folder <close> = support.folder()
  local rows, header = support.sample()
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
  return {
    { "4,096 records of `accept`", "Seconds", "right, in 10 s" },
    { "`fleet`, with three slow GPUs and a missing one", ("%.1f"):format(seconds), met },
  }
end
