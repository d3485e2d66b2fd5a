# Checks the values at one depth of a document against their JSON Schemas, and lists those below.
# Values and schemas travel as JSON text, since a Terraform list holds one type.

variable "nodes" {
  description = "Each value, with its place in the document and its schema."
  type        = list(object({ path = string, value = string, schema = string }))
}

variable "grammar" {
  description = "The schemas that `$ref` names, and the patterns of each `format`."
  type        = object({ definitions = map(string), formats = map(list(string)) })
}

locals {
  # `anyOf` is only ever a schema or null.
  written = [for node in var.nodes : merge(jsondecode(node.schema), try(jsondecode(node.schema).anyOf[0], {}))]
  schemas = [for schema in local.written : try(jsondecode(var.grammar.definitions[basename(schema["$ref"])]), schema)]

  nodes = [
    for index, node in var.nodes : {
      path   = node.path
      prefix = node.path == "" ? "" : "${node.path}."
      schema = local.schemas[index]
      type   = try(local.schemas[index].type, "string")
      # An entry with nothing under it is an empty section.
      value = jsondecode(node.value == "null" && can(local.schemas[index].properties) ? "{}" : node.value)
    }
  ]
  objects = [for node in local.nodes : node if node.type == "object" && startswith(jsonencode(node.value), "{")]
  arrays  = [for node in local.nodes : node if node.type == "array" && startswith(jsonencode(node.value), "[")]
  texts   = [for node in local.nodes : node if node.type == "string" && startswith(jsonencode(node.value), "\"")]
  numbers = [for node in local.nodes : node if contains(["integer", "number"], node.type)]

  shapes = {
    object  = { json = "^\\{", words = "keys and values" }
    array   = { json = "^\\[", words = "a list, such as [a, b]" }
    string  = { json = "^\"", words = "text" }
    boolean = { json = "^\"?(true|false)\"?$", words = "true or false" }
  }
}

output "problems" {
  description = "A sentence for each fault."
  value = compact(flatten([
    [
      for node in local.nodes : "${coalesce(node.path, "The file")} must be ${local.shapes[node.type].words}."
      if can(local.shapes[node.type]) && !can(regex(local.shapes[node.type].json, jsonencode(node.value)))
    ],

    [
      for node in local.objects : [
        [for key in try(node.schema.required, []) : "${node.prefix}${key} is missing." if try(node.value[key] == null, true)],
        [
          for key in keys(node.value) : "${node.prefix}${key} is an unknown key. The keys here are ${join(", ", keys(node.schema.properties))}."
          if try(node.schema.additionalProperties == false, false) && !can(node.schema.properties[key])
        ],
        [
          for key in keys(node.value) :
          "${node.prefix}${key}: there is no such ${try(node.schema["x-key"], "key")}. Write ${join(", ", node.schema.propertyNames.enum)}."
          if !try(contains(node.schema.propertyNames.enum, key), true)
        ],
      ]
    ],

    [for node in local.arrays : "${node.path} must not be empty." if length(node.value) < try(node.schema.minItems, 0)],

    [
      for node in local.texts : [
        length(node.value) >= try(node.schema.minLength, 0) ? "" : "${node.path} must not be empty.",
        try(length(node.value) > node.schema.maxLength, false) ? "${node.path} must have at most ${try(node.schema.maxLength, 0)} characters." : "",

        try(contains(node.schema.enum, node.value), true) && can(regex(try(node.schema.pattern, ""), node.value)) ? "" :
        "${node.path} is ${jsonencode(node.value)}. ${try(length(node.schema.enum) < 10, false) ? "Write ${join(" or ", node.schema.enum)}." : trimspace("That is not valid. ${try(node.schema.description, "")}")}",

        [
          for format in try([node.schema.format], []) :
          "${node.path}${endswith(node.path, "]") ? ": ${jsonencode(node.value)}" : ""} is not a ${format} name. Write PROJECT.DATASET${format == "table" ? ".TABLE" : ""}."
          if !anytrue([for pattern in var.grammar.formats[format] : can(regex(pattern, replace(node.value, "`", "")))])
        ],
      ]
    ],

    [
      for node in local.numbers : "${node.path} must be ${join(" ", compact([
        try("${try(node.schema.minimum == 0, false) ? "0 or " : ""}a positive multiple of ${node.schema.multipleOf}", node.type == "integer" ? "a whole number" : "a number"),
        can(node.schema.multipleOf) ? "" : try("from ${node.schema.minimum}", "above ${node.schema.exclusiveMinimum}", ""),
        try("${can(node.schema.minimum) ? "to" : "up to"} ${node.schema.maximum}", ""),
      ]))}."
      # The library takes a number in quotes, unless it is strict there.
      if !try(alltrue([
        can(node.value + 0) && !(can(node.schema["x-strict"]) && startswith(jsonencode(node.value), "\"")),
        node.type == "number" || node.value % try(node.schema.multipleOf, 1) == 0,
        try(node.value >= node.schema.minimum, true),
        try(node.value > node.schema.exclusiveMinimum, true),
        try(node.value <= node.schema.maximum, true),
      ]), false)
    ],
  ]))
}

output "children" {
  description = "The nodes of the next depth."
  value = flatten([
    [
      for node in local.objects : [
        for key, value in node.value : [
          # A known key with no value takes its default.
          [
            for schema in try([node.schema.properties[key]], []) :
            { path = "${node.prefix}${key}", value = jsonencode(value), schema = jsonencode(schema) } if value != null
          ],
          [
            for schema in try([merge(node.schema.additionalProperties)], []) :
            { path = "${node.prefix}${key}", value = jsonencode(value), schema = jsonencode(schema) }
          ],
          [
            for format in try([node.schema.propertyNames.format], []) :
            { path = "${node.path}[key]", value = jsonencode(key), schema = jsonencode({ format = format }) }
          ],
        ]
      ]
    ],
    [
      for node in local.arrays : [
        for index, value in node.value : { path = "${node.path}[${index}]", value = jsonencode(value), schema = jsonencode(node.schema.items) }
      ]
    ],
  ])
}
