-- Joins the lines of a log that an editor, a terminal or a web page has wrapped.
local unwrap = {}

---No line of the libraries is this long.
local MAX_JOINED_BYTES = 1 << 13

---A kind of line that may have been wrapped. The break may have replaced a space, or may lie inside
---a word. So the pieces are joined without a space, and the readers of the lines do not need one.
---@class bb.LongLine
---@field marker string Such a line has this text near its start.
---@field endings string[] It is whole if it matches one of these patterns.
---@field continuation? string Even after an ending, it goes on with a line that matches this.
---@field has_fields? boolean Its words are NAME=VALUE, and do need the spaces between them.

---@type bb.LongLine[]
local LONG_LINES = {
  { marker = "][cublasLt", endings = { "stream=" }, has_fields = true },
  -- A math mode may go on with "| CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION".
  {
    marker = "Process=",
    endings = { "MathMode=.*_MATH%s*$", "_REDUCTION%s*$" },
    continuation = "^[|_]",
  },
  { marker = "i!", endings = { "val=%-?%d", "val=.*%)" } },
  { marker = "I!", endings = { "cublas[%w_]*%(" } },
  { marker = "transpose_mat1", endings = { "scaleType *%d" } },
  { marker = "CUDA error: CUBLAS", endings = { "scaleType *%d" } },
}

---Returns the two pieces as one line, or nil if the first is whole.
---@param kind bb.LongLine
---@param head string
---@param tail string
---@return string?
local function join(kind, head, tail)
  if not (kind.continuation and tail:find(kind.continuation)) then
    for _, ending in ipairs(kind.endings) do
      if head:find(ending) then
        return nil
      end
    end
  end
  if kind.has_fields and head:find "=[^%s%[]*$" and tail:find "^%w+=" then
    return head .. " " .. tail
  end
  return head .. tail
end

---@param line string
---@return bb.LongLine?
local function kind_of(line)
  for index = 1, #LONG_LINES do
    if line:find(LONG_LINES[index].marker, 1, true) then
      return LONG_LINES[index]
    end
  end
  return nil
end

---Returns a function that takes the lines of a file one by one, and nil at its end.
---@param on_line fun(line: string) Gets the joined lines, without the application's own output.
---@return fun(line: string?)
function unwrap.lines(on_line)
  ---@type string?, bb.LongLine?
  local held, held_kind
  return function(line)
    local kind = line and kind_of(line)
    if held and held_kind and line and not kind and #held < MAX_JOINED_BYTES then
      -- A quoted message has ">" before each line.
      local joined = join(held_kind, held, line:match "^[%s>]*(.*)")
      if joined then
        held = joined
        return
      end
    end
    if held then
      on_line(held)
    end
    held, held_kind = kind and line, kind
  end
end

return unwrap
