-- Of an address in a log, only its alignment matters. Taking the rest out makes equal calls equal.
local addresses = {}

---By an address's last two digits; a null pointer has only one.
local marks = { ["0"] = "@0" }
for value = 0, 255 do
  local mark = "@" .. ((value | 256) & -(value | 256))
  marks[("%02x"):format(value)], marks[("%02X"):format(value)] = mark, mark
end

---@param line string
---@return string with each address as "@" and its alignment in bytes, up to 256; or "@0" for null
function addresses.marked(line)
  return (line:gsub("0[xX]%x-(%x?%x)%f[%W]", marks))
end

---@param value string?
---@return integer? nil for one that is absent or null
function addresses.alignment(value)
  local bytes = math.tointeger(tonumber((value or ""):match "@(%d+)" or ""))
  return bytes ~= 0 and bytes or nil
end

return addresses
