-- Compares two runs, case by case. docs/reports.md gives the rules.
local axes = require "blasbench.rows.axes"
local core = require "blasbench.core"
local grouping = require "blasbench.util.grouping"
local identity = require "blasbench.schema.identity"
local keys = require "blasbench.schema.keys"
local list = require "blasbench.rows.list"
local result_fields = require "blasbench.schema.result_fields"
local statistics = require "blasbench.rows.statistics"

---@alias bb.Verdict
---| "slower" # This and the next three compare the new time with the old.
---| "faster"
---| "same"
---| "unclear"
---| "untimed" # Both rows are ok, but at least one has no time.
---| "broken" # Only the old row is ok.
---| "mended" # Only the new row is ok.
---| "not ok" # Neither row is ok, or a case that was added has failed.
---| "missing" # Only the old run has the case, or has it on this device.
---| "added" # Only the new run has the case.

---@class bb.Pair
---@field old? bb.Row
---@field new? bb.Row
---@field verdict bb.Verdict
---@field ratio? number The new time divided by the old.
---@field margin? number The uncertainty of the ratio, as a fraction of it.
---@field drift? number The new clock divided by the old, if that change made the verdict unclear.
---@field has_other_kernel? boolean Both rows name their main kernel, and the names differ.

local compare = {}

---An H100's clock varies by up to 4.3% with the load of the last second, and the GPU reports no
---throttle reason for that.
local MAX_DRIFT = 0.05
local NOT_THROTTLED = { none = true, unreported = true }

---@param old bb.Row
---@param new bb.Row
---@return boolean
local function has_other_kernel(old, new)
  local old_name, new_name = result_fields.value(old, "kernel"), result_fields.value(new, "kernel")
  return old_name ~= nil and new_name ~= nil and old_name ~= new_name
end

---Returns the new clock divided by the old, if the change is small, and neither throttling nor
---another algorithm caused it. Otherwise returns 1.
---@param old bb.Row
---@param new bb.Row
---@return number
local function clock_drift(old, new)
  if not (NOT_THROTTLED[old.throttle or "none"] and NOT_THROTTLED[new.throttle or "none"]) then
    return 1
  end
  -- A different algorithm may draw more power and so lower the clock. That is a real change.
  local has_changed = old.algorithm ~= new.algorithm or has_other_kernel(old, new)
  if has_changed or not (old.clock_mhz and new.clock_mhz) then
    return 1
  end
  local ratio = new.clock_mhz / old.clock_mhz
  return math.abs(ratio - 1) < MAX_DRIFT and ratio or 1
end

---@param old bb.Row
---@param new bb.Row
---@param threshold number
---@return bb.Pair
local function compare_pair(old, new, threshold)
  local pair = { old = old, new = new, has_other_kernel = has_other_kernel(old, new) or nil }
  if old.status ~= "ok" or new.status ~= "ok" then
    if old.status == "ok" then
      pair.verdict = "broken"
    elseif new.status == "ok" then
      pair.verdict = "mended"
    else
      pair.verdict = "not ok"
    end
    return pair
  elseif (old.time_us or 0) <= 0 or (new.time_us or 0) <= 0 then
    pair.verdict = "untimed"
    return pair
  end
  local estimate = statistics.ratio_of_rows(new, old)
  pair.ratio, pair.margin = estimate.ratio, estimate.margin
  local has_one_sample = old.samples == 1 or new.samples == 1
  pair.verdict = has_one_sample and "unclear" or statistics.verdict(estimate, threshold)
  -- A call's speed may or may not depend on the clock, so the verdict must also hold in cycles.
  local drift = clock_drift(old, new)
  local cycles = drift == 1 and estimate or statistics.estimate(pair.ratio * drift, pair.margin)
  local in_cycles = statistics.verdict(cycles, threshold)
  if pair.verdict ~= "unclear" and pair.verdict ~= in_cycles then
    pair.verdict = "unclear"
    pair.drift = drift
  end
  return pair
end

---Finds the cases that either run has with several values of a key.
---@param name string
---@param runs bb.Row[][]
---@return table<string, boolean> By the case's identity.
local function cases_with_axis(name, runs)
  local cases = {}
  for _, rows in ipairs(runs) do
    if axes.any_row_has(rows, name) then
      local first_value = {}
      for _, row in ipairs(rows) do
        local case, value = identity.case(row), keys.value(row, name) or ""
        first_value[case] = first_value[case] or value
        cases[case] = cases[case] or first_value[case] ~= value
      end
    end
  end
  return cases
end

---`library` and `threads` each tell cases apart only where they are an axis. So two runs that were
---made with different libraries still compare.
---@param runs bb.Row[][]
---@return fun(row: bb.Row): string? case_of Nil for a row that was only planned.
local function case_identity(runs)
  local is_axis = {}
  for _, name in ipairs(identity.LIBRARY_KEYS) do
    is_axis[name] = cases_with_axis(name, runs)
  end
  return function(row)
    if row.status == "planned" then
      return nil
    end
    local case = identity.case(row)
    local id = case
    for _, name in ipairs(identity.LIBRARY_KEYS) do
      if is_axis[name][case] then
        id = ("%s %s=%q"):format(id, name, keys.value(row, name))
      end
    end
    return id
  end
end

---@param row bb.Row
---@return string
local function device_and_seed(row)
  return ("%s %s"):format(row.device, row.seed)
end

---Chooses an old row for each new row of one case. The first choice has the same device and seed.
---The second is the next old row that is still unused, and the last resort is the first old row.
---@param olds bb.Row[]
---@param news bb.Row[]
---@return bb.Row[]
local function match_old_rows(olds, news)
  if not olds[2] and not news[2] then
    return olds
  end
  local stacks = {} -- The old rows of each device and seed, with the first row on top.
  for index = #olds, 1, -1 do
    local id = device_and_seed(olds[index])
    stacks[id] = stacks[id] or {}
    table.insert(stacks[id], olds[index])
  end
  local matched, used = {}, {}
  for index, new in ipairs(news) do
    local old = table.remove(stacks[device_and_seed(new)] or {})
    if old then
      matched[index] = old
      used[old] = true
    end
  end
  local next_old = 1
  for index = 1, #news do
    while not matched[index] and olds[next_old] do
      if not used[olds[next_old]] then
        matched[index] = olds[next_old]
      end
      next_old = next_old + 1
    end
    matched[index] = matched[index] or olds[1]
  end
  return matched
end

---Pairs the rows of two runs, and gives each pair a `verdict` and a `ratio`, as `compare` does.
---@param old_rows bb.Row[]
---@param new_rows bb.Row[]
---@param threshold? number The fraction by which a time must change to count. The default is 0.03.
---@return bb.Pair[]
function compare.rows(old_rows, new_rows, threshold)
  threshold = threshold or 0.03
  if type(threshold) ~= "number" or not (threshold >= 0 and threshold < math.huge) then
    core.usage_error "compare takes two lists of rows, and a threshold such as 0.03"
  end
  old_rows, new_rows = list.join(old_rows), list.join(new_rows)
  local case_of = case_identity { old_rows, new_rows }
  local _, olds, old_order = grouping.by(old_rows, case_of)
  local _, news, new_order = grouping.by(new_rows, case_of)
  local pairs_found = {}
  for _, id in ipairs(old_order) do
    local new_rows_of_case = news[id] or {}
    local matched = match_old_rows(olds[id], new_rows_of_case)
    local devices_seen = {}
    for index, new in ipairs(new_rows_of_case) do
      pairs_found[#pairs_found + 1] = compare_pair(matched[index], new, threshold)
      devices_seen[tostring(matched[index].device)] = true
    end
    -- The new run may have fewer seeds or repeats. Only a device that it lacks counts as missing.
    for _, old in ipairs(olds[id]) do
      if not devices_seen[tostring(old.device)] then
        pairs_found[#pairs_found + 1] = { old = old, verdict = "missing" }
        devices_seen[tostring(old.device)] = true
      end
    end
  end
  for _, id in ipairs(new_order) do
    if not olds[id] then
      for _, new in ipairs(news[id]) do
        local failed = new.status == "wrong" or new.status == "error"
        pairs_found[#pairs_found + 1] = { new = new, verdict = failed and "not ok" or "added" }
      end
    end
  end
  return pairs_found
end

return compare
