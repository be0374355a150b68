"""The expressions that are known to be NULL when any column in them is."""

from sqlglot import exp

STRICT = (
    *(exp.Paren, exp.Subquery, exp.Alias, exp.Cast, exp.Convert, exp.Collate, exp.Dot, exp.Interval),
    *(exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod, exp.Neg, exp.BitwiseAnd, exp.BitwiseOr),
    *(exp.Abs, exp.Ceil, exp.Floor, exp.Round, exp.Pow, exp.Sqrt, exp.Sign),
    *(exp.Not, exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Like, exp.ILike, exp.Escape),
    *(exp.RegexpLike, exp.RegexpILike, exp.SimilarTo, exp.StartsWith),
    *(exp.Lower, exp.Upper, exp.Trim, exp.Length, exp.Substring, exp.Left, exp.Right, exp.StrPosition),
    *(exp.Date, exp.Year, exp.Quarter, exp.Month, exp.Day, exp.Extract, exp.LastDay, exp.AtTimeZone),
    *(exp.DateAdd, exp.DateSub, exp.DateDiff, exp.DateTrunc, exp.DatetimeAdd, exp.DatetimeSub, exp.DatetimeDiff),
    *(exp.TimestampAdd, exp.TimestampSub, exp.TimestampDiff, exp.TimestampTrunc, exp.DatetimeTrunc),
    *(exp.TsOrDsToDate, exp.TsOrDsAdd, exp.TimeStrToTime, exp.TimeToStr, exp.StrToDate, exp.StrToTime),
    *(exp.CurrentDate, exp.CurrentTimestamp, exp.CurrentDatetime, exp.JSONExtractScalar),
)
