-- Prepares a kernel launch. It reads the grid and block sizes, checks the arguments against the
-- kernel's parameters, and packs them into bytes.
local Array = require "blasbench.arrays.array"
local core = require "blasbench.core"
local text = require "blasbench.util.text"

local launch = {}

---A number, or a string such as "16x16". A function may also return a list of up to three numbers.
---@alias bb.Extent integer|string|integer[]

---Unlike math.tointeger, this does not convert a string.
---@param value any
---@return integer?
local function as_integer(value)
  return math.type(value) and math.tointeger(value)
end

---@param value any
---@return any[]
local function split_extent(value)
  if type(value) == "table" then
    -- A fourth element is enough to show that the list is too long.
    return table.move(value, 1, 4, 1, {})
  elseif type(value) ~= "string" then
    return { value }
  end
  local parts = {}
  for part in (value:lower() .. "x"):gmatch "(.-)x" do
    parts[#parts + 1] = part:find "^%d+$" and tonumber(part) or false
  end
  return parts
end

---@param value any
---@param name string
---@param minimum integer
---@return integer[] extents The sizes along x, y and z.
local function extents(value, name, minimum)
  local parts = split_extent(value)
  local is_valid = #parts >= 1 and #parts <= 3
  for axis = 1, 3 do
    local part = parts[axis] == nil and 1 or as_integer(parts[axis])
    if not part or part < minimum or part >= 1 << 31 then
      is_valid = false
    end
    parts[axis] = part
  end
  if value == nil then
    core.usage_error(("%s is missing; give a number, or a string such as '16x16'"):format(name))
  elseif not is_valid then
    local message = "%s must be a whole number from %d, or up to three as in '16x16' (got %s)"
    local got = type(value) == "table" and "a list of others" or text.printable(text.of(value))
    core.usage_error(message:format(name, minimum, got))
  end
  return parts
end

---Returns an extent as rows spell it, without its trailing sizes of 1.
---@param parts integer[]
---@return integer|string
local function spelled(parts)
  if parts[3] ~= 1 then
    return table.concat(parts, "x", 1, 3)
  elseif parts[2] ~= 1 then
    return table.concat(parts, "x", 1, 2)
  end
  return parts[1]
end

---Returns the smallest grid of such blocks that has a thread for each of x by y by z items.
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

---@param given table<string, any> It has `grid`, `block`, and optionally `shared`.
---@return integer[] shape The form that the core takes.
---@return { grid: integer|string, block: integer|string, shared: integer } spelling For rows.
function launch.shape(given)
  local block = extents(given.block, "block", 1)
  local grid = extents(given.grid, "grid", 0)
  local shared = as_integer(given.shared or 0)
  if not shared or shared < 0 or shared >= 1 << 31 then
    core.usage_error(("shared must be a number of bytes (got %s)"):format(given.shared))
  end
  local spelling = { grid = spelled(grid), block = spelled(block), shared = shared }
  return { grid[1], grid[2], grid[3], block[1], block[2], block[3], shared }, spelling
end

---The type that a kernel may use for the parts of such an element.
local PART_TYPE = { tf32 = "f32", cf32 = "f32", cf64 = "f64" }

---Returns the type of a parameter, or of what it points to, if that is a real or complex
---floating-point number. float2 and double2 count as complex.
---@param parameter bb.Parameter
---@return string?
local function float_type(parameter)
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

local INTEGER_KINDS = { signed = true, unsigned = true, bool = true, char = true }

---@param parameter bb.Parameter
---@return string
local function describe_element(parameter)
  local kind, bytes = parameter.kind, parameter.element_bytes
  local name = float_type(parameter)
  if name then
    return name
  elseif kind == "bool" or kind == "char" or kind == "pointer" then
    return kind
  elseif INTEGER_KINDS[kind] and bytes <= 8 then
    return (kind == "signed" and "i" or "u") .. 8 * bytes
  elseif bytes > 0 then
    return bytes .. " bytes"
  end
  return "void"
end

---Returns the type of a buffer that has what a pointer points to, or nil if there is no such type.
---@param parameter bb.Parameter
---@return string?
function launch.buffer_type(parameter)
  local name = describe_element(parameter)
  return core.element_bytes[name] and name or nil
end

---@param parameter bb.Parameter
---@return string
local function describe(parameter)
  local name = describe_element(parameter)
  return parameter.pointer and "pointer to " .. name or name
end

---Returns whether a pointer parameter accepts a buffer of some type. Only a pointer to a real float
---is strict, since kernels move any data as vectors or integers. An i8 buffer is raw bytes.
---@param parameter bb.Parameter
---@param type string
---@return boolean
local function may_point_to(parameter, type)
  return float_type(parameter) ~= parameter.kind
    or type == "i8"
    or (PART_TYPE[type] or type) == parameter.kind
end

---@param parameter bb.Parameter
---@param value any
---@return string? bytes
local function encode_integer(parameter, value)
  local integer = as_integer(value)
  if type(value) == "boolean" then
    integer = value and 1 or 0
  end
  if not integer then
    return nil
  elseif integer < 0 and parameter.kind ~= "signed" then
    return nil
  elseif integer > 1 and parameter.kind == "bool" then
    return nil
  end
  local format = (parameter.kind == "signed" and "<i" or "<I") .. parameter.bytes
  local fits, bytes = pcall(string.pack, format, integer)
  return fits and bytes or nil
end

---@param parameter bb.Parameter
---@param value any A number, a boolean, or a string of raw bytes.
---@return string? bytes Nil if the value does not suit the parameter.
local function encode(parameter, value)
  local type_name = float_type(parameter)
  if type_name and (math.type(value) or (type_name:find "^c" and pcall(core.parts, value))) then
    local fits, bytes = pcall(core.encode, type_name, value, "")
    local overflows = math.type(value)
      and math.abs(value) < math.huge
      and bytes == core.encode(type_name, value < 0 and -math.huge or math.huge, "")
    if fits and not overflows then
      return bytes
    end
  elseif type(value) == "string" then
    if #value == parameter.bytes and not tonumber(value) then
      return value
    end
  elseif INTEGER_KINDS[parameter.kind] and parameter.bytes <= 8 then
    return encode_integer(parameter, value)
  end
  return nil
end

---@param value any
---@return string
local function describe_value(value)
  if Array.is_buffer(value) then
    return ("%s[%d]"):format(value.type, #value)
  elseif type(value) == "string" and value:find "[^\32-\126]" then
    return "hex:" .. value:gsub(".", function(byte)
      return ("%02x"):format(byte:byte())
    end)
  end
  return type(value) == "table" and "a table" or text.of(value)
end

---How one argument reaches the kernel. If it has no `bytes`, the core fills it in: with a number if
---it has a `scalar_type`, and otherwise with an address.
---@alias bb.KernelArg { bytes?: string, scalar_type?: string }

---Converts an argument that names one of the routine's own, such as "n", "alpha" or "x".
---@param parameter bb.Parameter
---@param routine_arg integer|table<string, any> Its entry in the result of core.passed.
---@param spelling any Its value in the row, if it is a key.
---@return bb.KernelArg? arg Nil if it does not suit the parameter.
local function from_routine(parameter, routine_arg, spelling)
  if type(routine_arg) == "number" then
    if parameter.pointer then
      return nil
    end
    local is_letter = parameter.kind == "char" and type(spelling) == "string" and #spelling == 1
    local bytes = encode(parameter, is_letter and spelling or routine_arg)
    return bytes and { bytes = bytes }
  elseif parameter.pointer then
    local takes_pointer_array = parameter.kind == "pointer"
    local has_same_depth = takes_pointer_array == routine_arg.is_pointer_array
    if has_same_depth and may_point_to(parameter, routine_arg.type) then
      return {}
    end
  elseif routine_arg.is_number then
    local type = float_type(parameter)
    if INTEGER_KINDS[parameter.kind] and parameter.bytes == 4 and routine_arg.type == "i32" then
      type = "i32"
    end
    -- A real number can be passed as a complex one, but not the reverse.
    if type and (type:find "^c" or not routine_arg.type:find "^c") then
      return { scalar_type = type }
    end
  end
  return nil
end

---A parameter that the core fills in. It has the parameter's offset; a buffer, or the name of a
---late-bound argument of the routine; and the type, if that argument is passed by value.
---@class bb.Reference
---@field [1] integer
---@field [2] bb.Buffer|string
---@field [3]? string
---@field const? boolean The kernel does not write what it points to.
---@field argument? integer Its number among the arguments.

---@class bb.Layout
---@field bytes string The packed parameters, with zeros in place of the references.
---@field references bb.Reference[]
---@field text string The arguments as a row shows them.

---@param code bb.Code
---@param name string
---@param args any
local function check_count(code, name, args)
  if type(args) ~= "table" then
    core.usage_error "args must be a list"
  end
  local count = 0
  for _ in pairs(args) do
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

---Converts a value that the script gives, such as a number or a buffer.
---@param parameter bb.Parameter
---@param value any
---@return bb.KernelArg? arg Nil if it does not suit the parameter.
local function from_script(parameter, value)
  if not parameter.pointer then
    local bytes = encode(parameter, value)
    return bytes and { bytes = bytes }
  elseif Array.is_buffer(value) and may_point_to(parameter, value.type) then
    return {}
  elseif value == false then
    return { bytes = ("\0"):rep(parameter.bytes) }
  end
  return nil
end

---@param routine_arg integer|table<string, any>
---@return integer|string
local function describe_routine_arg(routine_arg)
  if type(routine_arg) == "number" then
    return routine_arg
  elseif routine_arg.is_pointer_array then
    return "a list of pointers to " .. routine_arg.type
  elseif routine_arg.is_number then
    return routine_arg.type
  end
  return "an array of " .. routine_arg.type
end

---Checks and packs a kernel's arguments. A wrong value from the script raises an error. A routine's
---argument that does not suit the kernel only makes the case unsupported.
---@param code bb.Code
---@param name string The kernel's label, for messages.
---@param args any It should be a list.
---@param row? bb.Row The case. If it is given, a string in `args` can name a routine's argument.
---@param routine_args? table<string, any> The result of core.passed for that case.
---@return bb.Layout? layout
---@return string? unsupported Why there is no layout.
function launch.lay_out(code, name, args, row, routine_args)
  check_count(code, name, args)
  local pieces, references, words = {}, {}, {}
  local used_bytes = 0
  for index, parameter in ipairs(code.parameters) do
    local value = args[index]
    local role = ("argument %d of %s is %s"):format(index, name, describe(parameter))
    local arg
    if row and routine_args and type(value) == "string" and value:find "^%a[%w_]*$" then
      local routine_arg = routine_args[value]
      if not routine_arg then
        local advice = "see blasbench list " .. row.routine
        core.usage_error(text.unknown("argument", value, text.sorted_keys(routine_args), advice))
      end
      arg = from_routine(parameter, routine_arg, row[value])
      if not arg then
        return nil, ("%s, but %s is %s"):format(role, value, describe_routine_arg(routine_arg))
      end
    else
      arg = from_script(parameter, value)
      if not arg then
        return core.usage_error(("%s, and cannot be %s"):format(role, describe_value(value)))
      end
    end
    if not arg.bytes then
      local reference = { parameter.offset, value, arg.scalar_type }
      reference.const, reference.argument = parameter.const, index
      table.insert(references, reference)
    end
    local padding = ("\0"):rep(parameter.offset - used_bytes)
    pieces[index] = padding .. (arg.bytes or ("\0"):rep(parameter.bytes))
    words[index] = describe_value(value)
    used_bytes = parameter.offset + parameter.bytes
  end
  return { bytes = table.concat(pieces), references = references, text = table.concat(words, ", ") }
end

return launch
