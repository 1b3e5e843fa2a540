-- Prints one of the two files that are generated from the routine table: docs/routines.md, or the
-- LuaLS annotations of a handle's methods. `make reference` runs it.
local bb = require "blasbench"

local opt = bb.options { what = { "page", "page or annotations", position = 1 } }
local lines = {}

---@param format string
---@param ... any
local function add(format, ...)
  lines[#lines + 1] = format:format(...)
end

---Joins the texts of some items with commas. An item whose text is nil is left out.
---@generic T
---@param items T[]
---@param text_of fun(item: T): string?
---@return string
local function joined(items, text_of)
  local texts = {}
  for _, item in ipairs(items) do
    local text = text_of(item)
    if text then
      table.insert(texts, text)
    end
  end
  return table.concat(texts, ", ")
end

---@param argument bb.Argument
---@return string
local function name_of(argument)
  return argument.name
end

local INTRODUCTION = [[
# Routines

`make reference` writes this page from the routine table. `blasbench list NAME` prints one routine.

Each entry point is a [method of a handle](scripting.md#handles) with the arguments shown, and a
`routine` for a [sweep](cases.md#routines). Counts are for one entry of a batch, and
[in real operations](results.md#counts). [Little is left out](cublaslt.md#what-is-left-out).

| In a shape | Meaning |
|---|---|
| `general(r, c, op)` | a matrix whose op has r rows and c columns |
| `triangle`, `symmetric`, `hermitian` | a square matrix that stores only the triangle `uplo` |
| `band(X, kl, ku)`, `packed(X)` | X in BLAS's band or packed storage |
| `vector(n)`, `row(n)`, `diagonal(n)` | n elements, an increment apart |
| `cell(n)`, `on_host(n)` | n numbers where the pointer mode says; or on the host |]]

---@param routine bb.Routine
local function add_section(routine)
  local parameters, results = bb.signature(routine)
  local returns = results[1] and " -> " .. joined(results, name_of) or ""
  add("\n### %s\n\n`%s`\n", routine.name, routine.formula)
  if routine.entries[1] then
    local entries = joined(routine.entries, function(entry)
      return ("`%s`"):format(entry.name)
    end)
    add("- Entry points: %s%s", entries, routine.entries[1].symbol_64 and "; also with `_64`" or "")
    add("- Arguments: `(%s)%s`", joined(parameters, name_of), returns)
  end
  local operands = joined(routine.arguments, function(argument)
    local kind = argument.kind .. (argument.array and ", a list" or "")
    return argument.shape and ("%s (%s) `%s`"):format(argument.name, kind, argument.shape)
  end)
  add("- Operands: %s", operands)
  add("- Multiplications `%s`; additions `%s`", routine.multiplications, routine.additions)
end

local write = {}

function write.page()
  add("%s", INTRODUCTION)
  for _, level in ipairs { 1, 2, 3, 0 } do
    add("\n## %s", level > 0 and "Level " .. level or "Extensions")
    for _, routine in ipairs(bb.routines) do
      if routine.level == level then
        add_section(routine)
      end
    end
  end
end

---The LuaLS type of each key.
local key_types = {}
for _, key in ipairs(bb.keys) do
  if not key.choices then
    key_types[key.name] = "integer"
  elseif key.group == "flag" then
    key_types[key.name] = '"' .. table.concat(key.choices, '"|"') .. '"'
  else
    key_types[key.name] = "string"
  end
end

---Returns the LuaLS type of an argument. It is a Lua value on the host, and a buffer on the device.
---@param argument bb.Argument
---@param on_host boolean Whether the pointer mode is "host".
---@return string
local function type_of(argument, on_host)
  local lua_type = "bb.Buffer"
  if argument.kind == "key" then
    lua_type = key_types[argument.name]
  elseif argument.place == "host" or (argument.place == "pointer_mode" and on_host) then
    lua_type = argument.name == "param" and "number[]" or "bb.Number"
  elseif argument.name == "P" then
    -- False in place of the pivots turns pivoting off.
    lua_type = "bb.Buffer|false"
  end
  if not argument.array then
    return lua_type
  elseif lua_type:find "|" then
    return "(" .. lua_type .. ")[]"
  end
  return lua_type .. "[]"
end

---@param routine bb.Routine
---@param on_host boolean Whether the pointer mode is "host".
---@return string
local function function_type(routine, on_host)
  local parameters, results = bb.signature(routine, on_host and "host" or "device")
  local parameter_list = joined(parameters, function(argument)
    return argument.name .. ": " .. type_of(argument, on_host)
  end)
  local result_list = joined(results, function(argument)
    local is_integer = argument.name == "info" or routine.name:find "^iam"
    return is_integer and "integer" or type_of(argument, on_host)
  end)
  local returns = results[1] and ": " .. result_list or ""
  return ("fun(self: bb.Handle, %s)%s"):format(parameter_list, returns)
end

function write.annotations()
  add "---@meta\n-- The entry points of a handle, as make reference writes them.\n"
  for _, routine in ipairs(bb.routines) do
    local host, device = function_type(routine, true), function_type(routine, false)
    if routine.entries[1] then
      -- A grouped routine supports only the host pointer mode.
      if host == device or routine.has.group_count then
        add("---@alias bb.%s %s", routine.name, host)
      else
        add("---@alias bb.%s (%s)|(%s)", routine.name, host, device)
      end
    end
  end
  add "\n---@class bb.EntryPoints"
  for _, routine in ipairs(bb.routines) do
    for _, entry in ipairs(routine.entries) do
      add("---@field %s bb.%s %s", entry.name, routine.name, routine.formula)
      if entry.symbol_64 then
        add("---@field %s_64 bb.%s", entry.name, routine.name)
      end
    end
  end
end

assert(write[opt.what], "give page or annotations")()
print(table.concat(lines, "\n"))
