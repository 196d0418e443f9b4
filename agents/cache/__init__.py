"""The evaluation cache, which spares a search from asking the network about a position twice."""
