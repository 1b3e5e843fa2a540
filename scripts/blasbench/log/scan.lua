-- Counting the calls in logs, a piece at a time, in memory that grows only with their kinds.
local addresses = require "blasbench.log.addresses"
local Classic = require "blasbench.log.classic"
local core = require "blasbench.core"
local files = require "blasbench.files"
local lt = require "blasbench.log.lt"
local values = require "blasbench.values"

local scan = {}

---No line of a log is anywhere near as long. Of a longer one, which is an application's, only the
---end is kept, since a call may follow there.
local PIECE_BYTES, LINE_BYTES = 1 << 20, 1 << 14

---@param path string "-" for the standard input
---@param take fun(line: string)
local function each_line(path, take)
  local opened <close> = path ~= "-" and files.open(path) or nil
  local file, rest = opened or io.stdin, nil
  for piece in file:lines(PIECE_BYTES) do
    if not rest and piece:find "^\x1F\x8B" then
      core.refuse(("%s is compressed; give it as in zcat LOG | blasbench replay -"):format(path))
    end
    piece = (rest or "") .. piece
    local at, ending = 1, piece:find("\n", 1, true)
    while ending do
      local last = ending - (piece:byte(ending - 1) == 13 and 2 or 1)
      take(piece:sub(math.max(at, last - LINE_BYTES), math.max(last, 0)))
      at = ending + 1
      ending = piece:find("\n", at, true)
    end
    rest = piece:sub(math.max(at, #piece - LINE_BYTES))
  end
  take(rest or "")
end

---@param paths string[]
---@return bb.Call[] in the order in which they first came
---@return table<string, integer> how many each file had
function scan.calls(paths)
  local calls, by_id, by_file, count = {}, {}, {}, 0
  ---@param id string
  ---@param make fun(): bb.Call
  local function note(id, make)
    if not by_id[id] then
      if #calls == values.LIMIT then
        core.refuse "the logs have more than a million different calls, which is the limit"
      end
      calls[#calls + 1] = make()
      by_id[id] = calls[#calls]
    end
    by_id[id].count, count = by_id[id].count + 1, count + 1
  end
  for _, path in ipairs(paths) do
    local classic = Classic.new(note)
    each_line(path, function(line)
      -- An application's output that lacks its line's end may stand before any of these.
      local at = line:find("i!", 1, true)
      if at and classic:is_open() then
        classic:add(at == 1 and line or line:sub(at))
      end
      if at == 1 then
        return
      end
      at = line:find("][Trace][", 1, true)
      local name, after = line:match("^(cublasLt%w*)%]?()", at and at + 9 or #line + 1)
      if name and (name:find "Matmul$" or name == "cublasLtMatrixTransform") then
        local words = addresses.marked(line:sub(after))
        note(name .. words, function()
          return lt.call(name, words)
        end)
      elseif not at and line:find("I! cuBLAS", 1, true) then
        classic:begin(line:match "I! cuBLAS.*")
      end
    end)
    classic:cut_off()
    by_file[path], count = count, 0
  end
  return calls, by_file
end

return scan
