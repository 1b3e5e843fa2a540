-- Replaces the addresses in a log by their alignments. Nothing else about an address matters, and
-- without it, equal calls have equal text.
local addresses = {}

---The text that replaces an address, by its last two hex digits. A null pointer has only one.
local REPLACEMENTS = { ["0"] = "@0" }
for low_byte = 0, 255 do
  -- x & -x is the lowest bit that is set in x.
  local replacement = "@" .. ((low_byte | 256) & -(low_byte | 256))
  REPLACEMENTS[("%02x"):format(low_byte)] = replacement
  REPLACEMENTS[("%02X"):format(low_byte)] = replacement
end

---Replaces each address by "@" and its alignment in bytes, up to 256. A null pointer becomes "@0".
---@param line string
---@return string
function addresses.normalize(line)
  return (line:gsub("0[xX]%x-(%x?%x)%f[%W]", REPLACEMENTS))
end

---@param value string? Text that contains a normalized address.
---@return integer? bytes Nil if the address is absent or null.
function addresses.alignment(value)
  local bytes = math.tointeger(tonumber((value or ""):match "@(%d+)" or ""))
  return bytes ~= 0 and bytes or nil
end

return addresses
