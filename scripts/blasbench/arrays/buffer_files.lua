-- The methods device:load and buffer:save.
local Array = require "blasbench.arrays.array"
local core = require "blasbench.core"
local files = require "blasbench.util.files"
local npy = require "blasbench.arrays.npy"

local buffer_files = {}

---Reads a .npy file, or one tensor of a .safetensors file, into a new buffer in BLAS's order.
---@param device bb.Device
---@param path string
---@param type_name? string The default is the file's own type.
---@return bb.Buffer buffer
---@return integer[] shape
function buffer_files.load(device, path, type_name)
  if type(device) ~= "userdata" or type(path) ~= "string" then
    core.usage_error "load takes a path and perhaps a type, as in device:load('a.npy', 'f32')"
  end
  ---@cast device bb.Device
  local array = Array.of_file(path)
  local shape = array.shape --[[@as integer[] ]]
  local uploaded <close> = array:upload(device)
  local is_in_order = #shape < 2 or (#shape == 2 and array.order == "F")
  if is_in_order and (type_name or array.type) == array.type then
    return uploaded:view(0), shape
  end
  return array:in_blas_order(uploaded, type_name), shape
end

---@param shape any
---@param length integer
---@return integer[]
local function check_shape(shape, length)
  local usage = "save: the shape must be a list of 1 to 3 sizes, such as { rows, columns }"
  if type(shape) ~= "table" or #shape < 1 or #shape > Array.MAX_DIMENSIONS then
    core.usage_error(usage)
  end
  local sizes = {}
  for index = 1, #shape do
    sizes[index] = math.type(shape[index]) and math.tointeger(shape[index])
    if not sizes[index] or sizes[index] < 0 then
      core.usage_error(usage)
    end
  end
  if Array.count(sizes) ~= length then
    local message = "save: the shape %s has %.0f elements, but the buffer has %d"
    core.usage_error(message:format(Array.shape_text(sizes), Array.count(sizes), length))
  end
  return sizes
end

---Returns a new buffer, or a view, with the elements as the file will have them.
---@param buffer bb.Buffer
---@param shape integer[]
---@param type_name string
---@return bb.Buffer
local function as_stored(buffer, shape, type_name)
  if #shape == 3 and #buffer > 0 then
    -- A batch of column-major matrices is in neither of NumPy's orders. Transposing each gives C's.
    return core.reorder(buffer, "C", type_name, shape[1], shape[3], shape[2], "save")
  elseif type_name ~= buffer.type then
    return buffer:convert(type_name)
  end
  return buffer:view(0)
end

---Writes a buffer in BLAS's order to a .npy file.
---@param buffer bb.Buffer
---@param path string
---@param shape? integer[] The default is a vector.
---@return bb.Buffer buffer The same buffer.
function buffer_files.save(buffer, path, shape)
  if not Array.is_buffer(buffer) or type(path) ~= "string" or not path:lower():find "%.npy$" then
    core.usage_error "save takes a path that ends in .npy, as in x:save('x.npy', { rows, columns })"
  end
  shape = check_shape(shape or { #buffer }, #buffer)
  local type_name = npy.stored_type(buffer.type)

  local stored <close> = as_stored(buffer, shape, type_name)
  local file <close> = files.check_write(path, io.open(path, "wb"))
  files.check_write(path, file:write(npy.header(type_name, shape, #shape == 2 and "F" or "C")))
  Array.of_buffer(stored):read(function(bytes)
    files.check_write(path, file:write(bytes))
  end)
  files.check_write(path, file:flush())
  return buffer
end

return buffer_files
