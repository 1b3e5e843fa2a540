-- The routines; or one routine's arguments, the types, or the keys of a sweep
local bb = require "blasbench"

local opt = bb.options {
  what = { "routines", "routines, types, keys, or a routine's name", position = 1 },
}

---@param items { name: string }[]
---@param separator string
---@return string
local function names(items, separator)
  local list = {}
  for index, item in ipairs(items) do
    list[index] = item.name
  end
  return table.concat(list, separator)
end

local lists = {}

function lists.routines()
  local lines = { { "routine", "level", "what it does", "entry points" } }
  for _, routine in ipairs(bb.routines) do
    local level = routine.level > 0 and tostring(routine.level) or "ext"
    lines[#lines + 1] = { routine.name, level, routine.formula, names(routine.entries, " ") }
  end
  return bb.columns(lines)
end

function lists.types()
  local lines = { { "type", "code", "letter", "A, B", "C", "result", "compute", "scales" } }
  for _, p in ipairs(bb.precisions) do
    lines[#lines + 1] =
      { p.name, p.code or "", p.letter or "", p.input, p.c, p.out, p.compute, p.scale or "" }
  end
  return bb.columns(lines)
end

function lists.keys()
  local lines = { { "key", "default", "meaning" } }
  for _, key in ipairs(bb.keys) do
    local choices = key.choices and ": " .. table.concat(key.choices, ", ") or ""
    lines[#lines + 1] =
      { key.name, key.default == nil and "" or tostring(key.default), key.help .. choices }
  end
  return bb.columns(lines)
end

---@param routine bb.Routine
---@return string
local function describe(routine)
  local parameters, results = bb.signature(routine)
  local lines = {
    { routine.name, routine.formula },
    { "arguments", names(parameters, ", ") },
    results[1] and { "returns", names(results, ", ") },
  }
  for _, argument in ipairs(routine.arguments) do
    if argument.shape then
      local each = argument.array and ", for each member" or ""
      lines[#lines + 1] = { argument.name, argument.kind .. ", " .. argument.shape .. each }
    end
  end
  lines[#lines + 1] = { "multiplications", routine.multiplications }
  lines[#lines + 1] = { "additions", routine.additions }
  for _, entry in ipairs(routine.entries) do
    local twin = entry.symbol_64 and " and its _64 twin" or ""
    local type = entry.type and ", for " .. entry.type or ", by default for " .. entry.default_type
    lines[#lines + 1] = { entry.name, entry.symbol .. twin .. type }
  end
  return bb.columns(lines)
end

print(lists[opt.what] and lists[opt.what]() or describe(bb.routine(opt.what)))
