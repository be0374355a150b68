"""The languages that tree-sitter parses: for each, which of its nodes play which part."""

from typing import NamedTuple


class Grammar(NamedTuple):
    """`roles` gives, for each method of the translator, the types of node that it handles."""

    module: str
    # The functions of the module that give the languages to try, until one has no error.
    languages: tuple[str, ...]
    roles: dict[str, str]


_SCRIPT_ROLES = {
    "string": "string template_string",
    "name": "identifier this member_expression",
    "binary": "binary_expression",
    "choice": "ternary_expression",
    "inner": "parenthesized_expression await_expression as_expression satisfies_expression non_null_expression",
    "list": "array",
    "call": "call_expression new_expression",
    "keyword": "pair",
    "declare": "variable_declarator public_field_definition field_definition",
    "assign": "assignment_expression augmented_assignment_expression",
    "parameters": "formal_parameters",
    "if": "if_statement",
    "switch": "switch_body",
    "maybe": "catch_clause",
    "loop": "for_statement for_in_statement while_statement do_statement",
    "exit": "return_statement continue_statement throw_statement",
    "function": """function_declaration function_expression arrow_function method_definition generator_function
        generator_function_declaration""",
    "class": "class_declaration abstract_class_declaration class",
    "skip": "import_statement jsx_attribute literal_type",
}

GRAMMARS = {
    "go": Grammar(
        "tree_sitter_go",
        ("language",),
        {
            "string": "interpreted_string_literal raw_string_literal",
            "name": "identifier selector_expression",
            "binary": "binary_expression",
            "inner": "parenthesized_expression literal_element unary_expression composite_literal",
            "list": "literal_value",
            "call": "call_expression",
            "keyword": "keyed_element",
            "declare": "short_var_declaration const_spec var_spec range_clause",
            "assign": "assignment_statement",
            "parameters": "parameter_list",
            "if": "if_statement",
            "switch": "expression_switch_statement type_switch_statement select_statement",
            "loop": "for_statement",
            "exit": "return_statement continue_statement",
            "function": "function_declaration method_declaration func_literal",
            "skip": "import_declaration type_declaration",
        },
    ),
    "java": Grammar(
        "tree_sitter_java",
        ("language",),
        {
            "string": "string_literal character_literal",
            "name": "identifier this field_access",
            "binary": "binary_expression",
            "choice": "ternary_expression",
            "inner": "parenthesized_expression cast_expression",
            "list": "array_initializer element_value_array_initializer",
            "call": "method_invocation object_creation_expression annotation",
            "keyword": "element_value_pair",
            "declare": "variable_declarator resource",
            "assign": "assignment_expression",
            "parameters": "formal_parameters inferred_parameters",
            "if": "if_statement",
            "switch": "switch_block",
            "maybe": "catch_clause",
            "loop": "for_statement enhanced_for_statement while_statement do_statement",
            "exit": "return_statement continue_statement throw_statement",
            "function": "method_declaration constructor_declaration lambda_expression",
            "class": "class_declaration interface_declaration enum_declaration record_declaration",
            "skip": "import_declaration",
        },
    ),
    "csharp": Grammar(
        "tree_sitter_c_sharp",
        ("language",),
        {
            "string": """string_literal verbatim_string_literal raw_string_literal interpolated_string_expression
                character_literal""",
            "name": "identifier this member_access_expression",
            "binary": "binary_expression",
            "choice": "conditional_expression",
            "inner": "parenthesized_expression cast_expression await_expression argument attribute_argument",
            "list": "initializer_expression collection_expression",
            "call": "invocation_expression object_creation_expression",
            "declare": "variable_declarator property_declaration",
            "assign": "assignment_expression",
            "parameters": "parameter_list",
            "if": "if_statement",
            "switch": "switch_body",
            "maybe": "catch_clause",
            "loop": "for_statement foreach_statement while_statement do_statement",
            "exit": "return_statement continue_statement throw_statement",
            "function": """method_declaration constructor_declaration local_function_statement lambda_expression
                accessor_declaration""",
            "class": "class_declaration struct_declaration record_declaration interface_declaration",
            "skip": "using_directive",
        },
    ),
    "javascript": Grammar("tree_sitter_javascript", ("language",), _SCRIPT_ROLES),
    "typescript": Grammar("tree_sitter_typescript", ("language_typescript", "language_tsx"), _SCRIPT_ROLES),
}
