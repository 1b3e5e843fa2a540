std = "lua54"
max_line_length = 100
files["**/*.d.lua"] = { unused_args = false }
files["**/entry_points.d.lua"] = { max_line_length = false } -- an alias cannot be wrapped
