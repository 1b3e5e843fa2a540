-- Finds the cases of a sweep that are measured together. They differ only in their candidate: the
-- implementation, its algorithm, a kernel's settings, or the variant of a script.

local core = require "blasbench.core"
local grouping = require "blasbench.util.grouping"
local identity = require "blasbench.schema.identity"

local interleave = {}

---@param case bb.Planned
---@return boolean
local function is_variant(case)
  return case.runner ~= nil and case.runner.is_variant == true
end

---@param planned bb.Planned[]
---@return boolean
local function has_several_candidates(planned)
  local first = planned[1] and identity.candidate(planned[1].row)
  for _, case in ipairs(planned) do
    if is_variant(case) or identity.candidate(case.row) ~= first then
      return true
    end
  end
  return false
end

---Counted and untimed cases gain nothing from sharing their operands. Users' kernels that have no
---reference stay grouped all the same, because they are checked against each other.
---@param case bb.Planned
---@return boolean
local function runs_alone(case)
  local is_interleaved_mode = case.row.mode ~= "counted" and case.row.mode ~= "untimed"
  return not is_interleaved_mode and not (case.runner and case.runner.check_outputs)
end

---Returns the groups, in the order of their first cases.
---@param planned bb.Planned[]
---@return bb.Planned[][]
function interleave.groups(planned)
  local can_interleave = has_several_candidates(planned)
  local latest = {} -- The latest group of each identity.
  local groups = grouping.by(planned, function(case)
    if not can_interleave or runs_alone(case) then
      return case
    end
    local id, candidate
    if is_variant(case) then
      id, candidate = identity.script_group(case.row), identity.measurement(case.row)
    else
      id, candidate = identity.group(case.row), identity.candidate(case.row)
    end
    local group = latest[id]
    -- A case that is repeated starts a new group, since it is meant to be measured at another time.
    if not group or group.has[candidate] or group.count == core.max_candidates then
      group = { has = {}, count = 0 }
      latest[id] = group
    end
    group.has[candidate] = true
    group.count = group.count + 1
    return group
  end)
  return groups
end

return interleave
