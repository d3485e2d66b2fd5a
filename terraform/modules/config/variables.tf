variable "steward" {
  description = "The decoded steward.yaml."
  type        = any
}

variable "text" {
  description = "Its text, where alone a repeated key can be seen."
  type        = string
  default     = ""
}

variable "name" {
  description = "The file's name, for errors."
  type        = string
  default     = "steward.yaml"
}

variable "folder" {
  description = "The folder of steward.yaml, to which its rules files are relative."
  type        = string
}
