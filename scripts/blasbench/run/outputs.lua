-- The files named by --out. A record is written as rows arrive, and a view when the run ends.
-- No file is changed before there is something to put in it.
local core = require "blasbench.core"
local files = require "blasbench.util.files"
local launcher = require "blasbench.run.launcher"
local jsonl = require "blasbench.rows.jsonl"

---The module that renders each kind of file, by extension. It is loaded only if it is needed.
local views = {
  csv = "blasbench.report.csv",
  md = "blasbench.report.markdown",
  html = "blasbench.report.html",
  svg = "blasbench.report.svg",
}

---@class bb.Outputs
---@field notices string[] for the user
---@field header? table<string, any>
---@field resumed? bb.Resume
---@field private records { path: string, file?: file* }[]
---@field private views { path: string, module: string }[]
---@field private replaces boolean whether a record that exists may be written
local Outputs = {}
Outputs.__index = Outputs

---@param path string
---@return string
function Outputs.extension(path)
  return (path:match "%.(%w+)$" or ""):lower()
end

---@param path string
---@param settings bb.Settings
function Outputs:add(path, settings)
  local extension = Outputs.extension(path)
  local is_record, exists = extension == "jsonl", (core.file_size(path) or 0) > 0
  local listed = path:match "%.(%a+),"
  if not is_record and not views[extension] then
    local message = "--out %s: the name must end in .jsonl, .csv, .md, .html or .svg"
    core.usage_error(message:format(path))
  elseif listed == "jsonl" or views[listed] then
    core.usage_error(("--out %s: give --out once for each file"):format(path))
  elseif is_record and settings.resume and self.records[1] then
    core.usage_error "--resume goes on with one record; give only one .jsonl"
  elseif is_record and exists and not self.replaces then
    local hint = launcher.task().tasks > 1 and "; %h and %r in its name keep tasks apart" or ""
    core.usage_error(
      path .. " exists; replace it with --force, or go on with it with --resume" .. hint
    )
  end
  files.check_writable(path)
  if exists and settings.dry_run then
    table.insert(self.notices, "a dry run replaces no file, so " .. path .. " is left as it is")
  elseif is_record then
    table.insert(self.records, { path = path })
    if exists and settings.resume and not jsonl.is_stub(path) then
      local earlier = jsonl.read(path)
      self.notices[#self.notices + 1] = earlier.notice
      self.resumed = require("blasbench.run.resume").new(earlier)
    end
  else
    table.insert(self.views, { path = path, module = views[extension] })
  end
end

---Checks the files, so that a long run cannot end at a path that was wrong from the start.
---@param settings bb.Settings
---@return bb.Outputs
function Outputs.new(settings)
  local self = setmetatable({ notices = {}, records = {}, views = {} }, Outputs)
  self.replaces = settings.force or settings.resume or false
  local seen = {}
  for _, pattern in ipairs(settings.out) do
    local path = launcher.path(pattern)
    if seen[path] then
      core.usage_error(("--out %s is given twice"):format(path))
    end
    self:add(path, settings)
    seen[path] = true
    if path == pattern and launcher.task().tasks > 1 and Outputs.extension(path) ~= "jsonl" then
      table.insert(self.notices, "other tasks may write " .. path .. " too; %r keeps them apart")
    end
  end
  if settings.resume and not self.records[1] and not (settings.dry_run and self.notices[1]) then
    core.usage_error "--resume needs --out FILE.jsonl, the record to go on with"
  end
  return self
end

---Fixes the header, unless that has been done or no file needs one.
---@param make_header fun(): table<string, any>
function Outputs:start(make_header)
  if self.header or not (self.records[1] or self.views[1]) then
    return
  end
  local header = make_header()
  if self.resumed then
    self.resumed:check_header(header)
  end
  self.header = self.resumed and self.resumed.record.header or header
end

---Refuses a resumed record that has another sweep's rows, and then changes no file.
function Outputs:check_resumed()
  if self.resumed then
    local wanted = self.views
    self.views = {}
    self.resumed:check_all_taken()
    self.views = wanted
  end
end

---@param path string
---@return file*
function Outputs:open(path)
  local earlier = self.resumed and self.resumed.record
  local file = files.written(path, io.open(path, "ab"))
  local locked, size = core.lock(file), core.file_size(path) or 0
  if not locked or size > 0 and not self.replaces then
    file:close()
    core.runtime_error(
      path .. " is being written by another process; %h and %r in --out keep tasks apart"
    )
  elseif size > 0 then
    files.written(path, core.truncate(path, earlier and earlier.intact or 0))
  end
  files.written(path, file:setvbuf "no")
  if not earlier then
    files.written(path, file:write(jsonl.header_line(self.header)))
  elseif earlier.open_line then
    files.written(path, file:write "\n")
  end
  return file
end

---@param row bb.Row a new one
function Outputs:write(row)
  for _, entry in ipairs(self.records) do
    entry.file = entry.file or self:open(entry.path)
    files.written(entry.path, entry.file:write(jsonl.row_line(row)))
  end
end

---A file that cannot be written does not keep the others from it.
---@param rows bb.Row[] the run's
---@param report? bb.Report what a script has asked the views to show
---@param cut_short? string why the run did not reach its end
function Outputs:finish(rows, report, cut_short)
  local failure
  ---@param ok boolean
  ---@param message any
  local function note(ok, message)
    failure = not ok and message or failure
  end
  for _, entry in ipairs(self.records) do
    if entry.file then
      note(pcall(files.written, entry.path, entry.file:close()))
    end
  end
  local own = rows[1] and { { header = self.header, rows = rows } }
  if self.views[1] and (own or report) then
    local document =
      require("blasbench.report.document").new(report or {}, own or {}, cut_short)
    for _, view in ipairs(self.views) do
      note(pcall(function()
        files.write(view.path, require(view.module).render(document))
      end))
    end
  end
  if failure then
    error(failure, 0)
  end
end

return Outputs
