-- A launch: its shape, and its arguments checked against the kernel's parameters and laid out.
local core = require "blasbench.core"
local text = require "blasbench.util.text"

local launch = {}

---A number, a string such as "16x16", or from a function a list of up to three numbers.
---@alias bb.Extent integer|string|integer[]

---@param value any
---@param name string
---@param least integer
---@return integer[] extents along x, y and z
local function extents(value, name, least)
  ---@type any[]
  local parts = type(value) == "table" and table.move(value, 1, 4, 1, {}) or { value }
  if type(value) == "string" then
    parts = {}
    for part in (value:lower() .. "x"):gmatch "(.-)x" do
      parts[#parts + 1] = part:find "^%d+$" and tonumber(part) or false
    end
  end
  local fits = #parts >= 1 and #parts <= 3
  for axis = 1, 3 do
    local part = parts[axis] == nil and 1 or math.type(parts[axis]) and math.tointeger(parts[axis])
    parts[axis], fits = part, fits and part and part >= least and part < 1 << 31 or false
  end
  if value == nil then
    core.usage_error(("%s is missing; give a number, or a string such as '16x16'"):format(name))
  elseif not fits then
    local message = "%s must be a whole number from %d, or up to three as in '16x16' (got %s)"
    local got = type(value) == "table" and "a list of others" or text.printable(text.of(value))
    core.usage_error(message:format(name, least, got))
  end
  return parts
end

---@param parts integer[]
---@return integer|string
local function spelled(parts)
  local count = parts[3] ~= 1 and 3 or parts[2] ~= 1 and 2
  return count and table.concat(parts, "x", 1, count) or parts[1]
end

---The grid of such blocks that has a thread for each of x by y by z items.
---@param block bb.Extent
---@param ... number
---@return integer|string
function launch.cover(block, ...)
  local grid = extents(block, "block", 1)
  for axis, threads in ipairs(grid) do
    local items = ({ ... })[axis] or 1
    if type(items) ~= "number" or not (items >= 0 and items < 2 ^ 62) then
      core.usage_error "cover takes a block and then counts of items, as in bb.cover('16x16', m, n)"
    end
    grid[axis] = (math.ceil(items) + threads - 1) // threads
  end
  return spelled(grid)
end

---@param given table<string, any> with `grid`, `block` and perhaps `shared`
---@return integer[] shape as the core takes it
---@return { grid: integer|string, block: integer|string, shared: integer } as rows spell it
function launch.shape(given)
  local block, grid = extents(given.block, "block", 1), extents(given.grid, "grid", 0)
  local shared = given.shared or 0
  shared = math.type(shared) and math.tointeger(shared) or -1
  if shared < 0 or shared >= 1 << 31 then
    core.usage_error(("shared must be a number of bytes (got %s)"):format(given.shared))
  end
  local spelling = { grid = spelled(grid), block = spelled(block), shared = shared }
  return { grid[1], grid[2], grid[3], block[1], block[2], block[3], shared }, spelling
end

local real_type = { tf32 = "f32", cf32 = "f32", cf64 = "f64" }

---@param parameter bb.Parameter
---@return string? the type of buffer that has such elements, if they are floating-point numbers
local function number_type(parameter)
  local part_bytes = core.element_bytes[parameter.kind]
  if not part_bytes then
    return nil
  elseif parameter.element_bytes == part_bytes then
    return parameter.kind
  elseif parameter.element_bytes == 2 * part_bytes and part_bytes >= 4 then
    return "c" .. parameter.kind
  end
  return nil
end

local is_whole = { signed = true, unsigned = true, bool = true, char = true }

---@param parameter bb.Parameter
---@return string
local function describe(parameter)
  local kind, bytes = parameter.kind, parameter.element_bytes
  local name = number_type(parameter)
    or (kind == "bool" or kind == "char" or kind == "pointer") and kind
    or is_whole[kind] and bytes <= 8 and (kind == "signed" and "i" or "u") .. 8 * bytes
    or bytes > 0 and bytes .. " bytes"
    or "void"
  return parameter.pointer and "pointer to " .. name or name
end

---@param value any
---@return boolean
local function is_buffer(value)
  return type(value) == "userdata" and (getmetatable(value) or {}).__name == "blasbench.buffer"
end

---Vectors and whole numbers are used to move data of any type, and i8 is raw bytes.
---@param parameter bb.Parameter
---@param type string
---@return boolean
local function may_point_to(parameter, type)
  return number_type(parameter) ~= parameter.kind
    or type == "i8"
    or (real_type[type] or type) == parameter.kind
end

---@param parameter bb.Parameter
---@param value any
---@return string? bytes
local function encode_whole(parameter, value)
  local whole = math.type(value) and math.tointeger(value) or nil
  if type(value) == "boolean" then
    whole = value and 1 or 0
  end
  local form = (parameter.kind == "signed" and "<i" or "<I") .. parameter.bytes
  local fits, bytes = pcall(string.pack, form, whole)
  local in_range = whole and (whole >= 0 or parameter.kind == "signed")
  return fits and in_range and (parameter.kind ~= "bool" or whole <= 1) and bytes or nil
end

---@param parameter bb.Parameter
---@param value any a number, a boolean, or a string of raw bytes
---@return string? bytes
local function encode(parameter, value)
  local type_name = number_type(parameter)
  if type_name and (math.type(value) or type_name:find "^c" and pcall(core.parts, value)) then
    local fits, bytes = pcall(core.encode, type_name, value, "")
    local overflows = math.type(value)
      and math.abs(value) < math.huge
      and bytes == core.encode(type_name, value < 0 and -math.huge or math.huge, "")
    return fits and not overflows and bytes or nil
  elseif type(value) == "string" then
    return #value == parameter.bytes and not tonumber(value) and value or nil
  end
  return is_whole[parameter.kind] and parameter.bytes <= 8 and encode_whole(parameter, value) or nil
end

---@param value any
---@return string
local function shown(value)
  if is_buffer(value) then
    return ("%s[%d]"):format(value.type, #value)
  elseif type(value) == "string" and value:find "[^\32-\126]" then
    return "hex:" .. value:gsub(".", function(byte)
      return ("%02x"):format(byte:byte())
    end)
  end
  return type(value) == "table" and "a table" or text.of(value)
end

---What one of a routine's arguments becomes: bytes, a blank for the core to fill in, or neither.
---@param parameter bb.Parameter
---@param passed integer|table<string, any> from core.passed
---@param spelling any the key's value in the row
---@return string? bytes
---@return string|false|nil blank the type of a number, or false for an address
local function from_routine(parameter, passed, spelling)
  if type(passed) == "number" then
    local letter = parameter.kind == "char" and type(spelling) == "string" and #spelling == 1
    return not parameter.pointer and encode(parameter, letter and spelling or passed) or nil
  elseif parameter.pointer then
    local lists = parameter.kind == "pointer"
    if lists == passed.is_pointer_array and may_point_to(parameter, passed.type) then
      return nil, false
    end
  elseif passed.is_number then
    local as_int = is_whole[parameter.kind] and parameter.bytes == 4 and passed.type == "i32"
    local type = as_int and "i32" or number_type(parameter)
    return nil, type and (type:find "^c" or not passed.type:find "^c") and type or nil
  end
  return nil
end

---@class bb.Layout
---@field bytes string the parameters, with zeros for the others
---@field others { [1]: integer, [2]: bb.Buffer|string, [3]: string?, const: boolean }[]
---@field text string the arguments in words

---@param code bb.Code
---@param name string
---@param args any
local function check_count(code, name, args)
  local count = 0
  for _ in pairs(type(args) == "table" and args or core.usage_error "args must be a list") do
    count = count + 1
  end
  if count ~= #code.parameters or count ~= #args then
    local types = {}
    for index, parameter in ipairs(code.parameters) do
      types[index] = describe(parameter)
    end
    local message = "%s takes %d arguments (%s), but got %d"
    core.usage_error(message:format(name, #types, table.concat(types, ", "), count))
  end
end

---@param parameter bb.Parameter
---@param value any
---@return string? bytes
---@return false? blank for a buffer's address
local function from_script(parameter, value)
  if not parameter.pointer then
    return encode(parameter, value)
  elseif is_buffer(value) and may_point_to(parameter, value.type) then
    return nil, false
  end
  return value == false and ("\0"):rep(parameter.bytes) or nil
end

---@param passed integer|table<string, any>
---@return integer|string
local function describe_passed(passed)
  if type(passed) == "number" then
    return passed
  end
  if passed.is_pointer_array then
    return "a list of pointers to " .. passed.type
  elseif passed.is_number then
    return passed.type
  end
  return "an array of " .. passed.type
end

---A mistake of the script's is raised. A case that does not suit the kernel is only refused.
---@param code bb.Code
---@param name string the kernel's
---@param args any should be a list
---@param row? bb.Row the case, whose arguments a string may then name
---@param passed? table<string, any>
---@return bb.Layout? layout
---@return string? refusal
function launch.lay_out(code, name, args, row, passed)
  check_count(code, name, args)
  local pieces, others, words, used = {}, {}, {}, 0
  for index, parameter in ipairs(code.parameters) do
    local value = args[index]
    local role = ("argument %d of %s is %s"):format(index, name, describe(parameter))
    local bytes, blank
    if row and passed and type(value) == "string" and value:find "^%a[%w_]*$" then
      if not passed[value] then
        local advice = "see blasbench list " .. row.routine
        core.usage_error(text.unknown("argument", value, text.sorted_keys(passed), advice))
      end
      bytes, blank = from_routine(parameter, passed[value], row[value])
      if not bytes and blank == nil then
        return nil, ("%s, but %s is %s"):format(role, value, describe_passed(passed[value]))
      end
    else
      bytes, blank = from_script(parameter, value)
      if not bytes and blank == nil then
        core.usage_error(("%s, and cannot be %s"):format(role, shown(value)))
      end
    end
    if not bytes then
      others[#others + 1] = { parameter.offset, value, blank or nil, const = parameter.const }
    end
    pieces[index] = ("\0"):rep(parameter.offset - used) .. (bytes or ("\0"):rep(parameter.bytes))
    words[index], used = shown(value), parameter.offset + parameter.bytes
  end
  return { bytes = table.concat(pieces), others = others, text = table.concat(words, ", ") }
end

return launch
