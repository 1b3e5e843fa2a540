-- Prints what is made from the routine table: the manual's page, or the annotations of a handle.
local bb = require "blasbench"

local opt = bb.options { what = { "page", "page or annotations", position = 1 } }
local lines = {}

---@param format string
---@param ... any
local function add(format, ...)
  lines[#lines + 1] = format:format(...)
end

---@generic T
---@param items T[]
---@param text_of fun(item: T): string?
---@return string
local function joined(items, text_of)
  local texts = {}
  for _, item in ipairs(items) do
    texts[#texts + 1] = text_of(item)
  end
  return table.concat(texts, ", ")
end

---@param argument bb.Argument
---@return string
local function name_of(argument)
  return argument.name
end

local introduction = [[
# Routines

`make reference` writes this page from the routine table. `blasbench list NAME` prints one routine.

Each entry point is a [method of a handle](scripting.md#handles) with the arguments shown, and a
`routine` for a [sweep](cases.md#routines). Counts are for one member of a batch, and
[in real operations](results.md#counts). `uint8gemmbias`, which NVIDIA has deprecated, is left out.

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
  add("%s", introduction)
  for _, level in ipairs { 1, 2, 3, 0 } do
    add("\n## %s", level > 0 and "Level " .. level or "Extensions")
    for _, routine in ipairs(bb.routines) do
      if routine.level == level then
        add_section(routine)
      end
    end
  end
end

local key_types = {}
for _, key in ipairs(bb.keys) do
  local letters = key.group == "flag" and key.choices and table.concat(key.choices, '"|"')
  key_types[key.name] = letters and '"' .. letters .. '"' or key.choices and "string" or "integer"
end

---The type of an argument that lies on the host, or else of one that may not.
---@param argument bb.Argument
---@param on_host boolean
---@return string
local function type_of(argument, on_host)
  local type = argument.name == "P" and "bb.Buffer|false" or "bb.Buffer"
  if argument.kind == "key" then
    type = key_types[argument.name]
  elseif argument.place == "host" or argument.place and on_host then
    type = argument.name == "param" and "number[]" or "bb.Number"
  end
  return argument.array and (type:find "|" and "(" .. type .. ")" or type) .. "[]" or type
end

---@param routine bb.Routine
---@param on_host boolean the pointer mode
---@return string
local function function_type(routine, on_host)
  local parameters, results = bb.signature(routine, on_host and "host" or "device")
  local taken = joined(parameters, function(argument)
    return argument.name .. ": " .. type_of(argument, on_host)
  end)
  local given = joined(results, function(argument)
    local whole = argument.name == "info" or routine.name:find "^iam"
    return whole and "integer" or type_of(argument, on_host)
  end)
  return ("fun(self: bb.Handle, %s)%s"):format(taken, results[1] and ": " .. given or "")
end

function write.annotations()
  add "---@meta\n-- The entry points of a handle, as make reference writes them.\n"
  for _, routine in ipairs(bb.routines) do
    local host, device = function_type(routine, true), function_type(routine, false)
    if routine.entries[1] then
      local one = host == device or routine.has.group_count
      add("---@alias bb.%s %s", routine.name, one and host or ("(%s)|(%s)"):format(host, device))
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
