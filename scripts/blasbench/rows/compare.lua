-- Two runs, case by case. docs/reports.md gives the rules.
local core = require "blasbench.core"
local grouping = require "blasbench.util.grouping"
local identity = require "blasbench.schema.identity"
local list = require "blasbench.rows.list"
local statistics = require "blasbench.rows.statistics"

---@alias bb.Verdict
---| "slower" # this and the next three are of two times
---| "faster"
---| "same"
---| "unclear"
---| "untimed" # both are ok, and one has no time
---| "broken" # the old one alone is ok
---| "mended" # the new one alone
---| "not ok" # neither
---| "missing"
---| "added"

---@class bb.Pair
---@field old? bb.Row
---@field new? bb.Row
---@field verdict bb.Verdict
---@field ratio? number the new time over the old
---@field margin? number how far that may be off, as a share of it
---@field drift? number the new clock over the old, if the verdict is unclear because of it

local compare = {}

---An H100's clock wanders by up to 4.3% with the work of the last second, and reports nothing.
local MAX_DRIFT = 0.05
local RUNS_FREE = { none = true, unreported = true }

---The new clock over the old, if they may differ by chance; otherwise 1.
---@param old bb.Row
---@param new bb.Row
---@return number
local function drift_of(old, new)
  local free = RUNS_FREE[old.throttle or "none"] and RUNS_FREE[new.throttle or "none"]
  -- Another algorithm may well draw more power, and the clock that it costs is its own doing.
  local alike = free and old.algorithm == new.algorithm
  local ratio = alike and old.clock_mhz and new.clock_mhz and new.clock_mhz / old.clock_mhz or 1
  return math.abs(ratio - 1) < MAX_DRIFT and ratio or 1
end

---@param old bb.Row
---@param new bb.Row
---@param threshold number
---@return bb.Pair
local function judge(old, new, threshold)
  local pair = { old = old, new = new }
  if old.status ~= "ok" or new.status ~= "ok" then
    pair.verdict = old.status == "ok" and "broken" or new.status == "ok" and "mended" or "not ok"
    return pair
  elseif (old.time_us or 0) <= 0 or (new.time_us or 0) <= 0 then
    pair.verdict = "untimed"
    return pair
  end
  local estimate = statistics.ratio_of_rows(new, old)
  pair.ratio, pair.margin = estimate.ratio, estimate.margin
  local single = old.samples == 1 or new.samples == 1
  pair.verdict = single and "unclear" or statistics.verdict(estimate, threshold)
  -- A call may or may not follow the clock, so the verdict must hold for cycles as for time.
  local drift = drift_of(old, new)
  local cycles = statistics.estimate(pair.ratio * drift, pair.margin)
  local in_cycles = statistics.verdict(cycles, threshold)
  if pair.verdict ~= "unclear" and pair.verdict ~= in_cycles then
    pair.verdict, pair.drift = "unclear", drift
  end
  return pair
end

---@param rows bb.Row[]
---@return table<string, bb.Row[]> by_case
---@return string[] order
local function by_case(rows)
  local _, groups, order = grouping.by(list.join(rows), function(row)
    if row.status == "planned" then
      return nil
    end
    return identity.case(row)
  end)
  return groups, order
end

---For each new row of one case, its old one: that with the same device and seed, or the next.
---@param olds bb.Row[]
---@param news bb.Row[]
---@return bb.Row[]
local function partners(olds, news)
  if not olds[2] and not news[2] then
    return olds
  end
  local waiting, found, used, next_old = {}, {}, {}, 1
  for index = #olds, 1, -1 do
    local place = ("%s %s"):format(olds[index].device, olds[index].seed)
    waiting[place] = waiting[place] or {}
    table.insert(waiting[place], olds[index])
  end
  for index, new in ipairs(news) do
    found[index] = table.remove(waiting[("%s %s"):format(new.device, new.seed)] or {})
    used[found[index] or new] = true
  end
  for index = 1, #news do
    while not found[index] and olds[next_old] do
      found[index], next_old = not used[olds[next_old]] and olds[next_old] or nil, next_old + 1
    end
    found[index] = found[index] or olds[1]
  end
  return found
end

---@param old_rows bb.Row[]
---@param new_rows bb.Row[]
---@param threshold? number the share by which a time must change to count; 0.03 unless given
---@return bb.Pair[]
function compare.rows(old_rows, new_rows, threshold)
  threshold = threshold or 0.03
  if type(threshold) ~= "number" or not (threshold >= 0 and threshold < math.huge) then
    core.usage_error "compare takes two lists of rows, and a threshold such as 0.03"
  end
  local olds, old_order = by_case(old_rows)
  local news, new_order = by_case(new_rows)
  local pairs_found = {}
  for _, id in ipairs(old_order) do
    local found, covered = partners(olds[id], news[id] or {}), {}
    for index, new in ipairs(news[id] or {}) do
      pairs_found[#pairs_found + 1] = judge(found[index], new, threshold)
      covered[tostring(found[index].device)] = true
    end
    -- Fewer seeds or repeats are no loss, but a card that has dropped out is.
    for _, old in ipairs(olds[id]) do
      if not covered[tostring(old.device)] then
        pairs_found[#pairs_found + 1] = { old = old, verdict = "missing" }
        covered[tostring(old.device)] = true
      end
    end
  end
  for _, id in ipairs(new_order) do
    for _, new in ipairs(not olds[id] and news[id] or {}) do
      local verdict = (new.status == "wrong" or new.status == "error") and "not ok" or "added"
      pairs_found[#pairs_found + 1] = { new = new, verdict = verdict }
    end
  end
  return pairs_found
end

return compare
