-- Reads and writes the header of NumPy's .npy format. The header is a Python literal. It is only
-- matched against patterns, so nothing in a file is ever run.
local text = require "blasbench.util.text"

local npy = {}

npy.MAGIC = "\x93NUMPY"

---NumPy's own limit is 10,000 bytes, unless its user raises that.
local MAX_HEADER_BYTES = 1 << 16

---The data of a file starts at a multiple of this many bytes.
local ALIGNMENT = 64

---NumPy's code for each type, without the byte order.
local CODES =
  { f16 = "f2", f32 = "f4", f64 = "f8", cf32 = "c8", cf64 = "c16", i8 = "i1", i32 = "i4" }

---For the types that NumPy lacks, one that holds all their values. For any other it is f32.
local WIDER_TYPES = { bit = "i8", ci8 = "cf32" }

local KIND_NAMES = { b = "bool", i = "int", u = "uint", f = "float", c = "complex" }

---@param code string
---@return string
local function why_unsupported(code)
  if code:find "^O" then
    return "it holds pickled Python objects, which are never loaded"
  end
  local kind, bytes = code:match "^(%l)(%d%d?)$"
  local name = "'" .. text.printable(code) .. "'"
  if KIND_NAMES[kind] then
    name = KIND_NAMES[kind] .. (kind == "b" and "" or 8 * tonumber(bytes))
  end
  return ("it holds %s, which blasbench lacks; use astype to make it float16, float32, float64, ")
    :format(name) .. "complex64, complex128, int8 or int32"
end

---@param file file*
---@return string? header
---@return string? reason
local function read_header_text(file)
  local version = file:read(2) or ""
  local major = version:byte() or 1
  if major < 1 or major > 3 then
    return nil, ("it has version %d of the .npy format, and only 1 to 3 are known"):format(major)
  end
  local width = major == 1 and 2 or 4
  local length_bytes = file:read(width) or ""
  if #length_bytes < width then
    return nil, "it is cut short in its header"
  end
  local length = ("<I" .. width):unpack(length_bytes)
  if length > MAX_HEADER_BYTES then
    return nil, ("its header claims %d bytes, and the limit is %d"):format(length, MAX_HEADER_BYTES)
  end
  local header = file:read(length) or ""
  if #header < length then
    return nil, "it is cut short in its header"
  end
  return header
end

---@param tuple string Such as "3, 4" or "3,". Python 2 wrote "3L, 4L".
---@return number[]? shape
local function parse_shape(tuple)
  local shape = {}
  local rest = tuple:gsub("(%d+)L?%s*,?", function(digits)
    table.insert(shape, tonumber(digits))
    return ""
  end)
  return not rest:find "%S" and shape or nil
end

---Reads the header of a file whose magic bytes have been read.
---@param file file*
---@return bb.StoredArray? array
---@return string? reason
function npy.read_header(file)
  local header, reason = read_header_text(file)
  if not header then
    return nil, reason
  end
  ---@param name string
  ---@param pattern string
  ---@return string?
  local function field(name, pattern)
    return header:match("['\"]" .. name .. "['\"]%s*:%s*" .. pattern)
  end
  local descr, order = field("descr", "['\"](.-)['\"]"), field("fortran_order", "(%a+)")
  local shape = parse_shape(field("shape", "%((.-)%)") or "?")
  if field("descr", "(%[)") then
    return nil, "it holds records with named fields; save one field as an array of its own"
  elseif not descr or not shape or (order ~= "True" and order ~= "False") then
    return nil, "its header lacks a valid descr, fortran_order or shape"
  end
  local byte_order, code = descr:match "^([<>|=]?)(.*)$"
  for type_name, known in pairs(CODES) do
    if code == known then
      return {
        type = type_name,
        shape = shape,
        order = order == "True" and "F" or "C",
        offset = file:seek(),
        is_big_endian = byte_order == ">",
      }
    end
  end
  return nil, why_unsupported(code)
end

---Returns the type in which a file holds a buffer of some type, without loss.
---@param type_name string
---@return string
function npy.stored_type(type_name)
  return CODES[type_name] and type_name or WIDER_TYPES[type_name] or "f32"
end

---@param type_name string One that `stored_type` returns.
---@param shape integer[]
---@param order "C"|"F"
---@return string
function npy.header(type_name, shape, order)
  local literal = ("{'descr': '%s%s', 'fortran_order': %s, 'shape': (%s%s), }"):format(
    type_name == "i8" and "|" or "<",
    CODES[type_name],
    order == "F" and "True" or "False",
    table.concat(shape, ", "),
    #shape == 1 and "," or ""
  )
  local start = npy.MAGIC .. "\1\0"
  local padding = -(#start + 2 + #literal + 1) % ALIGNMENT
  return start .. ("<s2"):pack(literal .. (" "):rep(padding) .. "\n")
end

return npy
