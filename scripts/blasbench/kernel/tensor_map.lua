-- bb.tensor_map, which makes a CUtensorMap an argument of a kernel. The limits here are those of
-- cuTensorMapEncodeTiled, whose own error does not say which of them was broken.
local Array = require "blasbench.arrays.array"
local core = require "blasbench.core"
local values = require "blasbench.util.values"

---Every list starts with the contiguous dimension, as it does in CUDA.
---@class bb.TensorMap
---A buffer, or the name of an operand. The map follows an operand to each of its addresses.
---@field source bb.Buffer|string
---@field box integer[] The elements that one copy moves in each dimension, the contiguous first.
---@field sizes? integer[] In the same order. The default is the operand's shape as it is stored.
---@field strides? integer[] In elements, of the dimensions after the first.
---@field swizzle? 0|32|64|128 In bytes.
---@field l2_promotion? 0|64|128|256 In bytes.
local TensorMap = { __name = "bb.TensorMap" }

---A tensor map as the core takes it.
---@class bb.EncodedMap
---@field type string
---@field rank integer
---@field sizes integer[]
---@field stride_bytes integer[]
---@field box integer[]
---@field swizzle integer
---@field l2_promotion integer

local tensor_map = {}

local MAP_BYTES, MAX_RANK, MAX_BOX, ALIGNMENT_BYTES = 128, 5, 256, 16
local FIELDS = { "source", "box", "sizes", "strides", "swizzle", "l2_promotion" }
local CHOICES = { swizzle = "0 32 64 128", l2_promotion = "0 64 128 256" }

---@param list any
---@param name string
---@param minimum integer
---@param maximum integer
---@return integer[]
local function check_list(list, name, minimum, maximum)
  local is_valid, integers = type(list) == "table" and #list <= MAX_RANK, {}
  for index = 1, is_valid and #list or 0 do
    integers[index] = math.type(list[index]) and math.tointeger(list[index]) or -1
    is_valid = is_valid and integers[index] >= minimum and integers[index] <= maximum
  end
  if not is_valid then
    local message = "tensor_map: %s must be a list of up to %d whole numbers from %d to %d"
    core.usage_error(message:format(name, MAX_RANK, minimum, maximum))
  end
  return integers
end

---Returns an argument for a kernel's parameter `const __grid_constant__ CUtensorMap`.
---@param spec bb.TensorMap
---@return bb.TensorMap
function tensor_map.new(spec)
  values.check_fields(spec, "tensor_map", FIELDS)
  if type(spec.source) ~= "string" and not Array.is_buffer(spec.source) then
    core.usage_error "tensor_map: source must be a buffer, or the name of an operand such as 'A'"
  end
  ---@type table<string, any>
  local map = { source = spec.source, box = check_list(spec.box, "box", 1, MAX_BOX) }
  map.sizes = spec.sizes and check_list(spec.sizes, "sizes", 0, 1 << 32)
  map.strides = spec.strides and check_list(spec.strides, "strides", 0, 1 << 40)
  for name, choices in pairs(CHOICES) do
    map[name] = math.tointeger(spec[name] or 0)
    if not map[name] or not (" " .. choices .. " "):find(" " .. map[name] .. " ", 1, true) then
      core.usage_error(("tensor_map: %s must be one of %s"):format(name, choices:gsub(" ", ", ")))
    end
  end
  if map.strides and #map.strides ~= #(map.sizes or {}) - 1 then
    core.usage_error "tensor_map: strides needs sizes, and has one for each size after the first"
  elseif not map.box[1] or (map.sizes and #map.sizes ~= #map.box) then
    core.usage_error "tensor_map: box needs a number for each dimension"
  end
  return setmetatable(map, TensorMap)
end

---@param value any
---@return boolean
function tensor_map.is_one(value)
  return getmetatable(value) == TensorMap
end

---Returns the sizes and the strides of all the dimensions, the contiguous one first.
---@param map bb.TensorMap
---@param array bb.PassedOperand
---@return integer[] sizes
---@return number[] strides
local function dimensions_of(map, array)
  if map.sizes then
    local strides = { 1 }
    for index = 2, #map.sizes do
      local dense = 1.0 * strides[index - 1] * map.sizes[index - 1]
      strides[index] = map.strides and map.strides[index - 1] or dense
    end
    return map.sizes, strides
  end
  local sizes, strides = {}, {}
  for index = #array.sizes, 1, -1 do
    -- A column-major matrix has its contiguous dimension before the other.
    local is_contiguous = array.strides[index] == 1 and #sizes == 1 and strides[1] ~= 1
    local place = is_contiguous and 1 or #sizes + 1
    table.insert(sizes, place, array.sizes[index])
    table.insert(strides, place, array.strides[index])
  end
  return sizes, strides
end

---@param map bb.TensorMap
---@param array bb.PassedOperand
---@param sizes integer[]
---@param strides number[]
---@return string? rule The first rule that is broken.
local function broken_rule(map, array, sizes, strides)
  local element_bytes = core.element_bytes[array.type]
  local box_bytes, last_offset = map.box[1] * element_bytes, 0
  if element_bytes < 1 or element_bytes > 8 then
    return "elements of 1 to 8 bytes, and not " .. array.type
  elseif #sizes ~= #map.box then
    return ("a box with %d numbers, one for each dimension"):format(#sizes)
  elseif strides[1] ~= 1 or array.is_pointer_array then
    return "elements that are contiguous in one dimension"
  elseif box_bytes % ALIGNMENT_BYTES ~= 0 or (map.swizzle > 0 and box_bytes > map.swizzle) then
    return ("a box whose first dimension is a multiple of 16 bytes, and no longer than any swizzle "
      .. "(got %d bytes)"):format(box_bytes)
  end
  for index, size in ipairs(sizes) do
    local stride_bytes = strides[index] * element_bytes
    if size < 1 or size > 1 << 32 then
      return ("sizes from 1 to 2^32 (got %d)"):format(size)
    elseif index > 1 and (stride_bytes % ALIGNMENT_BYTES ~= 0 or stride_bytes >= 1 << 40) then
      return ("strides that are multiples of 16 bytes, below 2^40 (got %.0f)"):format(stride_bytes)
    end
    last_offset = last_offset + (size - 1.0) * strides[index]
  end
  if last_offset >= array.length then
    return ("%.0f elements, but there are %d"):format(last_offset + 1, array.length)
  end
  return nil
end

---Returns the argument for a tensor map, or nil if the parameter is none. If the map cannot be made
---of a routine's operand, this returns nil and the reason.
---@param map bb.TensorMap
---@param parameter bb.Parameter
---@param passed? integer|bb.PassedOperand The operand that the map names.
---@return bb.BoundArgument?
---@return string? unsupported
function tensor_map.argument(map, parameter, passed)
  local source, array = map.source, passed
  if type(source) ~= "string" then
    array = { type = source.type, is_pointer_array = false, length = #source }
    array.sizes, array.strides = { #source }, { 1 }
  end
  if parameter.bytes ~= MAP_BYTES or type(array) ~= "table" or not array.sizes then
    return nil
  end
  local sizes, strides = dimensions_of(map, array)
  local rule = broken_rule(map, array, sizes, strides)
  if rule and passed then
    return nil, ("the tensor map of %s needs %s"):format(source, rule)
  elseif rule then
    core.usage_error("a tensor map needs " .. rule)
  end
  local stride_bytes = {}
  for index = 2, #strides do
    stride_bytes[index - 1] = math.tointeger(strides[index] * core.element_bytes[array.type])
  end
  local encoded = { type = array.type, rank = #sizes, sizes = sizes, stride_bytes = stride_bytes }
  encoded.box, encoded.swizzle, encoded.l2_promotion = map.box, map.swizzle, map.l2_promotion
  return { source = source, tensor_map = encoded }
end

return tensor_map
