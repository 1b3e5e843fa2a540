-- Turns the words of --arg, such as "7" or "f32:1Mi", into the arguments of a kernel.
-- docs/kernels.md lists their forms.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local values = require "blasbench.util.values"

local arg_words = {}

---A file that does not tell its size, such as a pipe, is read up to so many bytes.
local MAX_STREAM_BYTES = 1 << 30

---@param format string
---@param ... any
local function usage_error(format, ...)
  error(format:format(...), 0)
end

local INTEGER_BYTES = {
  bytes = 1, u8 = 1, char = 1, uchar = 1, i16 = 2, u16 = 2, short = 2, ushort = 2,
  i32 = 4, u32 = 4, int = 4, uint = 4, i64 = 8, u64 = 8, long = 8, ulong = 8,
}
local FLOAT_TYPES = { half = "f16", float = "f32", double = "f64" }

---Chooses a buffer's type for the TYPE of an --arg. Buffers have only two integer types, so any
---other integers and any structures are stored as bytes.
---@param name string
---@param parameter bb.Parameter
---@return string buffer_type
---@return integer count The buffer's elements for each element of TYPE, such as 4 for float4.
---@return integer? integer_bytes The size of each integer: 0 if unknown, and nil for floats.
local function storage_for(name, parameter)
  local base, lanes = name:match "^(%a+)([1-4])$"
  local integer_bytes, element_bytes
  if name == "auto" then
    local kind = parameter.kind
    element_bytes = parameter.element_bytes
    if element_bytes == 0 or kind == "unknown" then
      usage_error "auto needs a pointer to a complete type; name one, or bytes"
    elseif catalog.element_bytes(kind) then
      return kind, element_bytes // catalog.element_bytes(kind)
    end
    integer_bytes = kind ~= "other" and element_bytes or 0
  elseif INTEGER_BYTES[name] then
    integer_bytes = INTEGER_BYTES[name]
    element_bytes = integer_bytes
  elseif INTEGER_BYTES[base] then
    integer_bytes = INTEGER_BYTES[base]
    element_bytes = integer_bytes * math.tointeger(lanes)
  elseif FLOAT_TYPES[base] then
    return FLOAT_TYPES[base], assert(math.tointeger(lanes))
  else
    return FLOAT_TYPES[name] or name, 1
  end
  if integer_bytes == 4 then
    return "i32", element_bytes // 4, integer_bytes
  end
  return "i8", element_bytes, integer_bytes
end

---@param buffer bb.Buffer
---@param integer_bytes integer The size of each integer, or 0 if that is unknown.
---@param number number
---@return bb.Buffer
local function fill_with_integer(buffer, integer_bytes, number)
  local fits, bytes = pcall(string.pack, (number < 0 and "<i" or "<I") .. integer_bytes, number)
  if not fits and integer_bytes > 0 then
    usage_error("%s does not fit that type", number)
  elseif not fits then
    usage_error("name the type to fill it with %s", number)
  end
  local count = buffer.type == "i32" and #buffer or #buffer // integer_bytes
  return buffer:copy(bytes:rep(count))
end

---@param path string
---@param buffer_type string
---@param device bb.Device
---@return bb.Buffer
local function buffer_from_file(path, buffer_type, device)
  if path:lower():find "%.npy$" or path:lower():find "%.safetensors:" then
    return (device:load(path, buffer_type))
  end
  local file <close>, message = io.open(path, "rb")
  if not file or select(2, file:read(0)) then
    usage_error("cannot read %s", message or path)
  end
  ---@cast file file*
  local size = file:seek "end" or 0
  file:seek "set"
  local bytes = file:read(size > 0 and size or MAX_STREAM_BYTES + 1) or ""
  if size == 0 and #bytes > MAX_STREAM_BYTES then
    usage_error("%s has more than 1 GiB, the limit for what is no ordinary file", path)
  end
  return device:buffer(buffer_type, bytes)
end

---@param word string TYPE:COUNT[:FILL] or TYPE:@FILE.
---@param parameter bb.Parameter
---@param device bb.Device
---@param seed integer
---@return bb.Buffer
local function buffer_of(word, parameter, device, seed)
  local name, rest = word:match "^([^:]*):(.*)$"
  local buffer_type, per_element, integer_bytes = storage_for(name:lower(), parameter)
  if rest:find "^@" then
    return buffer_from_file(rest:sub(2), buffer_type, device)
  end
  local count_text, fill = rest:match "^([^:,]+):?(.*)$"
  local count = count_text and values.list(count_text)[1]
  if math.type(count) ~= "integer" or count < 0 or count > 1 << 47 then
    usage_error "write TYPE:COUNT, as in f32:1Mi"
  end
  local buffer = device:buffer(buffer_type, count * per_element)
  local number = tonumber(fill)
  if integer_bytes and number and number ~= 0 then
    return fill_with_integer(buffer, integer_bytes, number)
  end
  if fill == "" then
    -- Integers are often indices, and random indices would be out of bounds.
    fill = integer_bytes and "zeros" or "uniform"
  end
  return buffer:fill(number or fill, seed)
end

---@param word string
---@param parameter bb.Parameter
---@param device bb.Device
---@param seed integer
---@return any value A null pointer is false.
local function value_of(word, parameter, device, seed)
  local hex = word:match "^hex:(.*)$"
  if hex then
    if not hex:find "^%x+$" or #hex % 2 ~= 0 then
      usage_error "hex takes two digits for each byte"
    end
    local bytes = hex:gsub("..", function(digits)
      return string.char(tonumber(digits, 16))
    end)
    return bytes
  elseif word:find ":" then
    return buffer_of(word, parameter, device, seed)
  elseif word == "null" and (parameter.pointer or parameter.kind == "unknown") then
    return false
  end
  -- A list can also hold booleans, and numbers such as 4Ki. A complex number stays a string.
  local list = values.list(word)
  local value = tonumber(word) or (#list == 1 and list[1])
  if list[2] or (type(value) == "string" and not pcall(core.parts, value)) then
    usage_error "it is neither a number nor TYPE:COUNT"
  end
  return value
end

---Returns a kernel's `args`, from words in the forms that --arg takes.
---@param words string[]
---@param parameters bb.Parameter[]
---@param device bb.Device The buffers are made there.
---@param seed? integer A buffer's seed is this plus its position.
---@return any[]
function arg_words.read(words, parameters, device, seed)
  local args = {}
  for index, word in ipairs(words) do
    -- A surplus argument has no parameter. The sweep reports that later.
    local parameter = parameters[index] or { element_bytes = 1 }
    local ok, value = pcall(value_of, word, parameter, device, (seed or 0) + index)
    if not ok then
      usage_error("--arg %s: %s", word, value)
    end
    args[index] = value
  end
  return args
end

return arg_words
