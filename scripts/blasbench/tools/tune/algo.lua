-- An algorithm of cuBLASLt as a table of its settings, by the letters of its spelling.

---a: id; t: tile; s: stages; c: cluster; i: inner shape; k: splits; r: their reduction; w: swizzle;
---o: custom option.
---@alias bb.Algo table<string, integer>

local algo = {}

algo.LETTERS = { "a", "t", "s", "c", "i", "k", "r", "w", "o" }

---@param spelling string
---@return bb.Algo
function algo.parse(spelling)
  local settings = { t = 0, s = 0, c = 0, i = 0, k = 1, r = 0, w = 0, o = 0 }
  for letter, number in spelling:gmatch "(%a)(%-?%d+)" do
    settings[letter] = math.tointeger(tonumber(number))
  end
  return settings
end

---@param settings bb.Algo
---@param changes? bb.Algo
---@return string
function algo.spell(settings, changes)
  local parts = {}
  for _, letter in ipairs(algo.LETTERS) do
    local value = changes and changes[letter] or settings[letter]
    local usual = letter ~= "a" and value == (letter == "k" and 1 or 0)
    parts[#parts + 1] = not usual and letter .. value or nil
  end
  return table.concat(parts, "-")
end

return algo
