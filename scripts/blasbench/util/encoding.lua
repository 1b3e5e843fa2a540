-- Turns the bytes of a user's file into UTF-8. iconv does every conversion.
local core = require "blasbench.core"

local encoding = {}

---Recognizes UTF-16 by its byte order mark, or by the zero bytes of its first two characters.
---@param bytes string
---@return string? name iconv's name for the encoding, or nil if the bytes are not UTF-16.
local function detect_utf16(bytes)
  if bytes:find "^\xFF\xFE" or bytes:find "^[^\0]\0[^\0]\0" then
    return "UTF-16LE"
  elseif bytes:find "^\xFE\xFF" or bytes:find "^\0[^\0]\0[^\0]" then
    return "UTF-16BE"
  end
  return nil
end

---The commands that unpack a compressed file, by its first bytes.
local UNPACKERS = {
  ["^\x1F\x8B"] = "zcat", ["^%(\xB5/\xFD"] = "zstdcat", ["^\xFD7zXZ"] = "xzcat",
  ["^BZh%d1AY"] = "bzcat", ["^\x04\x22\x4D\x18"] = "lz4cat", ["^PK\3\4"] = "unzip -p",
}

---Raises an error for a file that is compressed or in UTF-16. Logs and records can be far too large
---to convert in memory.
---@param path string
---@param start string The first bytes of the file.
function encoding.require_plain_text(path, start)
  for pattern, command in pairs(UNPACKERS) do
    if start:find(pattern) then
      core.usage_error(("%s is compressed; unpack it first, with %s"):format(path, command))
    end
  end
  if detect_utf16(start) then
    core.usage_error(path .. " is in UTF-16; convert it first, with iconv -f UTF-16 -t UTF-8")
  end
end

---Returns a file's text with "\n" line ends and no byte order mark. UTF-16 becomes UTF-8.
---@param bytes string
---@return string
function encoding.decode(bytes)
  local utf16 = detect_utf16(bytes)
  if utf16 then
    bytes = core.to_utf8(bytes, utf16, 2)
  end
  return (bytes:gsub("^\u{FEFF}", ""):gsub("\r\n?", "\n"))
end

---Like `decode`, for a file that a spreadsheet saved. If it is not Unicode, it is Windows-1252.
---@param bytes string
---@return string
function encoding.decode_spreadsheet(bytes)
  local content = encoding.decode(bytes)
  if utf8.len(content) then
    return content
  end
  return core.to_utf8(content, "WINDOWS-1252", 1)
end

return encoding
