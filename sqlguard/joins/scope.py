from sqlguard.joins.blocks import QueryBlock

Scope = QueryBlock
