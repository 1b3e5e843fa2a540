-- Pairs each row with its baseline, for results:speedup. The baseline is the row that differs from
-- it only in some fields, and in the keys that follow from those.
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"
local identity = require "blasbench.schema.identity"
local keys = require "blasbench.schema.keys"
local text = require "blasbench.util.text"

local speedup = {}

---The aspects, as in schema/identity.lua, that change along with a key.
local FOLLOWING_ASPECTS = {
  impl = { "candidate", "build" },
  algo = { "candidate", "build" },
  defines = { "candidate", "build" },
  block = { "candidate", "build" },
  device = { "candidate", "build", "library" },
  routine = { "candidate", "build" },
  type = { "candidate", "build" },
  mode = { "sampling" },
}

---The single keys that change along with another.
local FOLLOWING_KEYS = { mode = { "warmup", "repeats" }, size = { "m", "n", "k", "nrhs" } }

---Returns the fields that must agree between a row and its baseline.
---@param row bb.Row
---@param ignored table<string, boolean> By the name of a field, or of an aspect after a colon.
---@return table<string, any>
local function compared_fields(row, ignored)
  local defaults, compared = fields.defaults_for(row), {}
  for name, value in pairs(row) do
    local key = keys.find(name, row)
    local aspect = keys.is_var(row, name) and "name" or identity.aspect(name)
    -- A key that has its default follows from the routine, the type, the dimensions and the flags.
    local can_follow = key and key.group ~= "dimension" and key.group ~= "flag"
    local is_derived = can_follow and value == defaults[name]
    if name == "routine" or name == "type" or (name == "size" and fields.needs_size(row)) then
      aspect, is_derived = "problem", false
    end
    local is_identity = aspect and aspect ~= "none" and not is_derived
    if is_identity and not ignored[name] and not ignored[":" .. aspect] then
      compared[name] = value
    end
  end
  return compared
end

---@param compared table<string, any>
---@return string
local function id_of(compared)
  local parts = {}
  for index, name in ipairs(text.sorted_keys(compared)) do
    parts[index] = ("%s=%q"):format(name, text.of(compared[name]))
  end
  return table.concat(parts, " ")
end

---@param names string[]
---@param with_followers boolean
---@return table<string, boolean>
local function ignored_for(names, with_followers)
  local ignored = {}
  for _, name in ipairs(names) do
    ignored[name] = true
    for _, follower in ipairs(FOLLOWING_KEYS[name] or {}) do
      ignored[follower] = true
    end
    for _, aspect in ipairs(with_followers and FOLLOWING_ASPECTS[name] or {}) do
      ignored[":" .. aspect] = true
    end
  end
  return ignored
end

---Returns a function that finds the baselines which agree with a row in all but some fields.
---@param baselines bb.Row[]
---@param ignored table<string, boolean>
---@return fun(row: bb.Row): bb.Row[]?
local function finder(baselines, ignored)
  local by_id = {}
  for _, baseline in ipairs(baselines) do
    local id = id_of(compared_fields(baseline, ignored))
    by_id[id] = by_id[id] or {}
    table.insert(by_id[id], baseline)
  end
  return function(row)
    return by_id[id_of(compared_fields(row, ignored))]
  end
end

---Returns a function that gives a row's speed-up, or nil if it or its baseline has no time.
---@param baselines bb.Row[]
---@param names string[] The fields that chose the baselines.
---@return fun(row: bb.Row): number?
function speedup.over(baselines, names)
  local find_exact = finder(baselines, ignored_for(names, false))
  local find_related = finder(baselines, ignored_for(names, true))
  return function(row)
    local found = find_exact(row) or find_related(row) or {}
    if found[2] then
      local message = "speedup: %d rows could be the baseline of %s; name more fields, or filter"
      core.usage_error(message:format(#found, fields.summary(row)))
    end
    local baseline = found[1]
    if baseline and baseline.time_us and (row.time_us or 0) > 0 then
      return baseline.time_us / row.time_us
    end
    return nil
  end
end

return speedup
